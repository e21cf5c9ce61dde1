#pragma once

#include <map>
#include <mutex>
#include <set>

#include "runtime/check.h"
#include "runtime/checks/instrumented_kernels.h"

namespace launchcheck {

// --gpu-checks. It has instrumented kernels run in place of the user's own kernels, and reports what they find. A graph
// keeps the program's kernels, and only its executable gets the instrumented kernels.
class GpuChecks : public Check {
public:
    explicit GpuChecks(const Check& check) : Check{check} {}

    void on(const event::Launching& launching);
    void on(const event::LaunchAccepted& accepted);
    void on(const event::NodeAccepted& accepted);
    void on(const event::GraphBuilt& built);
    void on(const event::ReplayAccepted& accepted);
    void on(const event::ExecutableEnding& ending);

    void on(const event::StreamAwaited& /*awaited*/) { report(); }
    void on(const event::ContextAwaited& /*awaited*/) { report(); }
    void on(const event::EventAwaited& /*awaited*/) { report(); }
    void on(const event::Pausing& pausing);
    void on(const event::Freed& /*freed*/) { report(); }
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

    void report();
    void note_unread(Position launch);
    std::optional<InstrumentedLaunch> instrumented_launch(const LaunchCall& call, const KnownKernel& known);
    void account_for(const InstrumentedLaunch& launch);
    void add_gap(InstrumentedEntry& entry, const Gap& gap);
    void ran_unchecked(const LaunchCall& call, const KnownKernel& known);
    void remember_node(const event::KernelAccepted& accepted);
    void replace(CUgraphExec executable, const LaunchCall& call);

    InstrumentedKernels kernels_{*this};
    std::mutex mutex_;  // Guards the next two.
    std::map<StreamKey, Moment>
        unread_;  // Each stream's latest launch of an instrumented kernel, until it is known to have ended.
    std::set<const void*> instrumented_executables_;
};

}  // namespace launchcheck
