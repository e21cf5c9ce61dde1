#pragma once

#include <atomic>
#include <memory>

#include "runtime/check.h"
#include "runtime/recording.h"

namespace launchcheck {

// One watched process.
class Analyser {
public:
    // `parents_start` is where CUDA was initialised before this process was forked, if it was.
    explicit Analyser(const Trace* parents_start);
    ~Analyser();

    // Has the state record an event, and then sends it along its route. True if a check has explained it.
    template <class Event>
    bool see(Event& event);

    // The same for an event that no check needs, and that comes as often as launches do.
    template <class Event>
    [[gnu::always_inline]] void only_record(const Event& event) {
        record(state_, event);
    }

    const Settings& settings() const { return settings_; }
    const State& state() const { return state_; }
    Counts& counts() const { return journal_.counts(); }

    // The moment of a call that begins now.
    Moment tick() { return state_.clock.tick(); }

    // A thread logs its launches by itself, until it ends.
    LaunchLog& lend_log() { return state_.logs.take(); }
    void take_back(LaunchLog& log) { state_.logs.give_back(log); }

    // Prints the summary. True if the process should fail for its findings.
    bool finish(Ending ending) { return journal_.finish(ending); }

    // The kernel, if there is nothing to do for this launch but to log it. This is the path of every good launch: it
    // takes no lock and allocates nothing.
    [[gnu::always_inline]] const KnownKernel* plainly_good(const LaunchCall& call) const {
        if (slow_path_holds_.load(std::memory_order_relaxed) != 0 || state_.captures.any() ||
            state_.is_destroyed(call.stream))
            return nullptr;
        const auto* known = state_.kernels.known(call.handle);
        return known && known->has_fast_path && known->envelope.holds(call.launch) &&
                       gives_all_arguments(call, known->kernel)
                   ? known
                   : nullptr;
    }

private:
    struct Checks;

    void enable_fast_path(const event::KernelAccepted& accepted);

    const Settings settings_ = Settings::from_environment();
    std::atomic<int> slow_path_holds_ =
        settings_.stats || settings_.gpu_checks || !settings_.also_on.empty() || settings_.needs_markers() ? 1 : 0;
    Budget budget_{settings_.dry_runs == DryRuns::all ? Budget::Size::unlimited
                   : settings_.gate.require_checked   ? Budget::Size::thorough
                                                      : Budget::Size::usual};
    Journal journal_{settings_};
    State state_;
    const Reporter reporter_{journal_, state_.sites};
    const std::unique_ptr<Checks> checks_;
};

}  // namespace launchcheck
