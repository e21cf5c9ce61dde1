// At a branch on data, lanes go through all the code up to its join, once. A register that this code may give several
// values is unknown there and afterwards. What they do there is not sure to happen, so it is no witness.

#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

// For a strand at the end of a basic block with a branch.
void follow_both_ways(Machine& machine, Warp& warp, Strand strand);

// For one at a loop's header: as if the number of its rounds came from data.
void leave_loop(Machine& machine, Warp& warp, Strand strand, const Loop& loop);

}  // namespace launchcheck::ptx
