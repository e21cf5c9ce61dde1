// The analyser owns all that launchcheck knows of one process. A call takes one of two ways:
//
//   hook -> log -> reader -> history -> dry runs and hazards -> findings -> journal
//   hook -> event -> state -> checks -> findings -> journal
//
// A good launch, copy, set, wait or event, and a tensor, only append a record to their thread's log. For a launch that
// is the fast path: `is_plainly_good` has compared it with its kernel's envelope. The log's reader checks the records
// later, and mostly on a thread of our own: see log/call_log.h and log/log_reader.h.
//
// Any call that a check must hear before it returns makes an event, and `see` sends that along its route, which is a
// row of the table in analyser.cpp: first to the state, which adds what it knows, and then to the checks. A call that
// only has a fact to record calls a method of the state.
//
// There is no lock over the whole. Each part of the state, each check and the journal guard their own members. Locks
// are taken in this order: the reader's, a check's, and then the state's or the journal's. No lock is held while we
// call into Python.
#pragma once

#include <memory>

#include "runtime/log/log_reader.h"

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
    LogReader& reader() { return reader_; }
    Journal& journal() { return journal_; }

    // Prints the summary. True if the process should fail for its findings.
    bool finish(Ending ending);

    // Whether there is nothing to do for this launch but to log it.
    [[gnu::always_inline]] bool is_plainly_good(const LaunchCall& call, const KnownKernel& known) const {
        if (state_.slow_path_holds.load(std::memory_order_relaxed) != 0 || !known.policy.has_fast_path ||
            state_.is_destroyed(call.stream) || !gives_all_arguments(call, known.kernel)) [[unlikely]]
            return false;
        return known.envelope.holds(call.launch);
    }

private:
    struct Checks;

    const Settings settings_ = Settings::from_environment();
    Journal journal_{settings_};
    State state_;
    const Reporter reporter_{journal_, state_.sites};
    const Check check_{settings_, state_, journal_, reporter_, VerboseLog{settings_.verbose}, reader_};
    LogReader reader_{check_, state_};
    const std::unique_ptr<Checks> checks_;
};

}  // namespace launchcheck
