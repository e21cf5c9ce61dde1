#pragma once

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

// Runs the warp split's basic block, but for a last instruction that jumps or waits, which it returns.
const Instruction* run_basic_block(Machine& machine, Warp& warp, const WarpSplit& split,
                                   const UnknownBranch* unknown_branch = nullptr);

// The lanes of a turn for which its guard holds, and those for which that is unknown.
struct Guard {
    Lanes holds = 0;
    Lanes unknown = 0;
};
Guard guard_of(const ExecutionContext& context);

// Gives a call's arguments to its function. False if it cannot be followed, and then its lanes are lost.
bool begin_call(const ExecutionContext& context);

}  // namespace launchcheck::ptx
