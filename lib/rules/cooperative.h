#pragma once

#include "rules/rule.h"

namespace launchcheck {

// The driver sizes a cooperative grid before it checks shared memory, registers and the cluster's placement. A launch
// that is bound to fail the `later` one of those therefore fits no block at all, and fails as a grid that is too large.
bool fails_as_cooperative_grid(const LaunchFacts& facts, Stage later);

}  // namespace launchcheck
