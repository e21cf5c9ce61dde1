// Shuffles, votes and __syncwarp: each waits for the lanes that its mask names.

#pragma once

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

// Runs it for the lanes whose partners are all there, and returns those.
Lanes exchange(const ExecutionContext& context);

// For a warp in which no lane can go on. Lanes that wait at different instructions of one kind meet; or else their
// masks are wrong, and they go on without their partners. False if none waits at an exchange.
bool match_exchanges(Machine& machine, Warp& warp);
bool give_up_exchange(Machine& machine, Warp& warp);

}  // namespace launchcheck::ptx
