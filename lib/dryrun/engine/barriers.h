#pragma once

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

// __syncthreads and the other named barriers, and the barrier of a cluster.

// Unless they only arrive, the lanes wait until it is complete.
void arrive_at_barrier(Machine& machine, Warp& warp, WarpSplit split);

// An exit counts as an arrival.
void end_lanes(Machine& machine, Warp& warp, Lanes lanes);

void arrive_at_cluster(const ExecutionContext& context);

// False if the lanes must still wait.
bool pass_cluster_barrier(const ExecutionContext& context);

// mbarrier. The bytes that one expects are not counted: they come from copies that we do not model, so expecting them
// makes its block's shared memory unknown.

void init_memory_barrier(const ExecutionContext& context);
void arrive_at_memory_barrier(const ExecutionContext& context);

// False if the lanes must still wait. If they do not, their test of the phase has succeeded.
bool pass_memory_barrier(const ExecutionContext& context);

}  // namespace launchcheck::ptx
