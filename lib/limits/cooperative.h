#pragma once

#include "limits/rule.h"

namespace launchcheck {

// The driver sizes a cooperative grid before it checks shared memory, registers and the cluster's placement. A launch
// that is bound to fail the `later` one of those therefore fits no block at all, and fails as a grid that is too large.
bool fails_as_cooperative_grid(const LaunchFacts& facts, Stage later);

// Only the driver knows how many clusters of a cooperative launch fit at once. Where it has not said, this is a grid
// that leaves a wide margin. Nothing, if the launch's own does.
std::optional<Repair> fit_clusters_surely(const LaunchFacts& facts);

}  // namespace launchcheck
