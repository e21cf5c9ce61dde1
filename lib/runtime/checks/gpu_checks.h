#pragma once

#include <mutex>
#include <set>

#include "runtime/check.h"
#include "runtime/checks/instrumented_kernels.h"

namespace launchcheck {

// --gpu-checks. It has instrumented kernels run in place of the user's own kernels, or with =all of any that has PTX,
// and reports what they find. A graph keeps the program's kernels, and only its executable gets the instrumented
// kernels.
class GpuChecks : public Check {
public:
    explicit GpuChecks(const Check& check) : Check{check} {}

    void on(const event::Launching& launching);
    void on(event::LaunchAccepted& accepted);
    void on(event::NodeAccepted& accepted);
    void on(const event::GraphBuilt& built);
    void on(event::ReplayAccepted& accepted);
    void on(const event::ExecutableEnding& ending);

    void on(const event::HostWaited& /*waited*/) { kernels_.report(); }
    void on(const event::Pausing& /*pausing*/) {
        kernels_.report();
        kernels_.end_region();
    }
    void on(const event::ImageUnloading& /*unloading*/) { kernels_.drop_unloaded(); }
    void on(const event::ContextDestroyed& destroyed) { kernels_.context_ended(destroyed.context); }

private:
    // A launch that has an instrumented kernel.
    struct InstrumentedLaunch {
        std::shared_ptr<InstrumentedEntry> entry;
        std::shared_ptr<LoadedInstrumented> instrumented;
        std::vector<void*> arguments;
        LoadedInstrumented::Launching launching;
    };

    std::optional<InstrumentedLaunch> instrumented_launch(const event::Attempt& attempt, const KnownKernel& known);
    void account_for(const InstrumentedLaunch& launch);
    void add_gap(InstrumentedEntry& entry, const Gap& gap);
    void ran_unchecked(const LaunchCall& call, const KnownKernel& known);
    void remember_node(event::KernelAccepted& accepted);
    void replace(CUgraphExec executable, const LaunchCall& call);

    InstrumentedKernels kernels_{*this};
    std::mutex mutex_;  // Guards the next.
    std::set<const void*> instrumented_executables_;
};

}  // namespace launchcheck
