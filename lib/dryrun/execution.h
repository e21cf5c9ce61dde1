#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

// Runs the strand's basic block, but for a last instruction that jumps or waits, which it returns.
const Instruction* run_basic_block(Machine& machine, Warp& warp, const Strand& strand, const Doubt* doubt = nullptr);

// The lanes of a turn for which its guard holds, and those for which that is unknown.
struct Verdict {
    Lanes holds = 0;
    Lanes unknown = 0;
};
Verdict guard_of(const Turn& turn);

// Gives a call's arguments to its function. False if it cannot be followed, and then its lanes are lost.
bool begin_call(const Turn& turn);

}  // namespace launchcheck::ptx
