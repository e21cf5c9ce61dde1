// A long loop is watched for a few iterations. If its counters are sure to grow steadily, they are moved on to shortly
// before the first iteration that would go another way. What else the loop changes is unknown from then on.
#pragma once

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

void enter_loop(const Machine& machine, Warp& warp, std::uint32_t loop);

// For a warp split that has come back to a header. False if it must be parked, since the loop has a barrier.
bool begin_iteration(Machine& machine, Warp& warp, const WarpSplit& split);

// Skips as many iterations in all of the block's warps, or none, and lets them go on. False if none was parked.
bool unpark(Machine& machine, Block& block);

void record_for_loops(const ExecutionContext& context);

}  // namespace launchcheck::ptx
