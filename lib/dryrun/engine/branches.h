#pragma once

#include <utility>

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

// Lanes part at branches. The warp split that is furthest behind runs first, so they come together again where they
// can.

// Makes them ready at a basic block of the same function.
void go_to(const Machine& machine, Warp& warp, WarpSplit split, std::uint32_t block);

// With all that stand at the same place.
WarpSplit take_hindmost(const Machine& machine, Warp& warp);

// Lets those waiting warp splits go on for whose turn `is_done` returns true. Returns whether there was one.
template <class IsDone>
bool wake(Machine& machine, Warp& warp, const IsDone& is_done) {
    const auto before = warp.waiting.size();
    for (auto i = before; i-- > 0;) {
        if (!is_done(ExecutionContext::at_end(machine, warp, warp.waiting[i]))) continue;
        const auto next = machine.program.blocks[warp.waiting[i].block].next;
        go_to(machine, warp, std::move(warp.waiting[i]), next);
        warp.waiting.erase(warp.waiting.begin() + static_cast<std::ptrdiff_t>(i));
    }
    return warp.waiting.size() != before;
}

// At a branch on data, lanes go through all the code up to its join, once. A register that this code may give several
// values is unknown there and afterwards. What they do there is not sure to happen, so it is no witness.

// For a warp split at the end of a basic block with a branch.
void follow_both_ways(Machine& machine, Warp& warp, WarpSplit split);

// For one at a loop's header: as if the number of its iterations came from data.
void leave_loop(Machine& machine, Warp& warp, WarpSplit split, const Loop& loop);

}  // namespace launchcheck::ptx
