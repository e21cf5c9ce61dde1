#pragma once

#include <map>
#include <mutex>
#include <set>

#include "watch/step.h"
#include "watch/twins/twins.h"

namespace launchcheck {

// --gpu-checks. It has twins run in place of the user's own kernels, and reports what they find. A graph keeps the
// program's kernels, and only its executable gets the twins.
class TwinCheck : public Step {
public:
    explicit TwinCheck(const Step& step) : Step{step} {}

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
    void on(const event::ImageUnloading& /*unloading*/) { twins_.drop_unloaded(); }
    void on(const event::ContextDestroyed& destroyed) { twins_.context_ended(destroyed.context); }

private:
    // A launch that has a twin.
    struct Twinned {
        std::shared_ptr<TwinEntry> entry;
        std::shared_ptr<LoadedTwin> twin;
        std::vector<void*> arguments;
        LoadedTwin::Launching launching;
    };

    void report();
    void note_unread(Position launch);
    std::optional<Twinned> twinned(const LaunchCall& call, const KnownKernel& known);
    void account_for(const Twinned& launch);
    void add_gap(TwinEntry& entry, KernelCoverage gap);
    void ran_unchecked(const LaunchCall& call, const KnownKernel& known);
    void remember_node(const event::KernelAccepted& accepted);
    void replace(CUgraphExec executable, const LaunchCall& call);

    Twins twins_{*this};
    std::mutex mutex_;                    // Guards the next two.
    std::map<StreamKey, Moment> unread_;  // Each stream's latest launch of a twin, until it is known to have ended.
    std::set<const void*> executables_with_twins_;
};

}  // namespace launchcheck
