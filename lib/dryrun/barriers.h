// __syncthreads and the other named barriers, and the barrier of a cluster.

#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

// Unless they only arrive, the lanes wait until it is complete.
void arrive_at_barrier(Machine& machine, Warp& warp, Strand strand);

// An exit counts as an arrival.
void end_lanes(Machine& machine, Warp& warp, Lanes lanes);

void arrive_at_cluster(const Turn& turn);

// False if the lanes must still wait.
bool pass_cluster_barrier(const Turn& turn);

}  // namespace launchcheck::ptx
