// Lanes part at branches. The strand that is furthest behind runs first, so they come together again where they can.

#pragma once

#include <utility>

#include "dryrun/turn.h"

namespace launchcheck::ptx {

// Makes them ready at a basic block of the same function.
void go_to(const Machine& machine, Warp& warp, Strand strand, std::uint32_t block);

// With all that stand at the same place.
Strand take_hindmost(const Machine& machine, Warp& warp);

// Lets those waiting strands go on for whose turn `is_done` returns true. Returns whether there was one.
template <class IsDone>
bool wake(Machine& machine, Warp& warp, const IsDone& is_done) {
    const auto before = warp.waiting.size();
    for (auto i = before; i-- > 0;) {
        if (!is_done(Turn::at_end(machine, warp, warp.waiting[i]))) continue;
        const auto next = machine.program.blocks[warp.waiting[i].block].next;
        go_to(machine, warp, std::move(warp.waiting[i]), next);
        warp.waiting.erase(warp.waiting.begin() + static_cast<std::ptrdiff_t>(i));
    }
    return warp.waiting.size() != before;
}

}  // namespace launchcheck::ptx
