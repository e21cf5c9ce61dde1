#pragma once

#include "model/fault_facts.h"
#include "state/standing.h"
#include "state/state.h"

namespace launchcheck {

// The facts on a fault from the logged launches, with each replay standing for its graph's kernels.
FaultFacts past_launches(const Standing& standing, const State& state);

}  // namespace launchcheck
