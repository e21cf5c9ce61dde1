#pragma once

#include <atomic>

#include "check/allowance.h"
#include "report/verbose_log.h"
#include "state/events.h"
#include "watch/reporter.h"

namespace launchcheck {

// What a check, or another step on an event's route, has to work with. It takes an event in a member called `on`, which
// returns true if it has explained a failure. It reads the state, and remembers only what it has said or holds back.
struct Step {
    const Settings& settings;
    const State& state;
    Journal& journal;
    const Reporter& reporter;
    VerboseLog log;
    std::atomic<int>& detours;  // While it is not 0, no launch takes the quick path.
    Allowance& allowance;
};

}  // namespace launchcheck
