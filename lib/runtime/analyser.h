// The analyser owns all that launchcheck knows of one process. Data flows one way:
//
//   hook -> state -> checks -> findings -> journal
//
// A hook that only has a fact to record calls a method of the state. A hook whose call a check must hear makes an
// event, and `see` sends that along its route, which is a row of the table in analyser.cpp: first to the state, which
// adds what it knows, and then to the checks. A check asks the sampler before it does anything costly, and gives its
// findings to the reporter.
//
// A good launch of a known kernel takes the fast path instead: `plainly_good` compares it with the kernel's envelope,
// and the hook appends it to its thread's log. That takes no lock and allocates nothing. Checks read the logs only when
// they need to know what ran earlier.
//
// There is no lock over the whole. Each part of the state, each check, the sampler and the journal guard their own
// members. A check's lock may be held while the state's or the journal's are taken, and never the other way round. No
// lock is held while we call into Python.
#pragma once

#include <memory>

#include "runtime/check.h"

namespace launchcheck {

class Analyser {
public:
    // `parents_start` is where CUDA was initialised before this process was forked, if it was.
    explicit Analyser(const Trace* parents_start);
    ~Analyser();

    // True if a check has explained the event.
    template <class Event>
    bool see(Event& event);

    const Settings& settings() const { return settings_; }
    State& state() { return state_; }
    const State& state() const { return state_; }
    Counts& counts() const { return journal_.counts(); }

    // Prints the summary. True if the process should fail for its findings.
    bool finish(Ending ending);

    // The kernel, if there is nothing to do for this launch but to log it.
    [[gnu::always_inline]] const KnownKernel* plainly_good(const LaunchCall& call) const {
        if (state_.slow_path_holds.load(std::memory_order_relaxed) != 0 || state_.is_destroyed(call.stream))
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
    Journal journal_{settings_};
    State state_;
    Sampler sampler_;
    const Reporter reporter_{journal_, state_.sites};
    const std::unique_ptr<Checks> checks_;
};

}  // namespace launchcheck
