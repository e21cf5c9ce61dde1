#include "dryrun/strands.h"

#include <algorithm>
#include <compare>

namespace launchcheck::ptx {
namespace {

// A strand that came back to a header waits at the loop's end for the rest of the round. Of two loops that end
// together, the inner one comes first.
std::pair<std::uint32_t, std::uint32_t> position(const Program& program, const Strand& strand, std::size_t depth) {
    if (depth < strand.calls.size()) return {2 * strand.calls[depth], 1};
    if (!strand.is_next_round) return {2 * strand.block, 0};
    return {2 * program.loops[program.blocks[strand.block].loop].end - 1, ~strand.block};
}

std::strong_ordering compare(const Program& program, const Strand& a, const Strand& b) {
    for (std::size_t depth = 0;; ++depth) {
        const auto order = position(program, a, depth) <=> position(program, b, depth);
        if (std::is_neq(order) || depth == a.calls.size()) return order;
    }
}

}  // namespace

void go_to(const Machine& machine, Warp& warp, Strand strand, std::uint32_t block) {
    const auto& program = machine.program;
    const auto loop = program.blocks[block].loop;
    strand.is_next_round =
        loop != nowhere && program.loops[loop].header == block && program.loops[loop].holds(strand.block);
    strand.block = block;
    warp.ready.push_back(std::move(strand));
}

Strand take_hindmost(const Machine& machine, Warp& warp) {
    auto& ready = warp.ready;
    const auto is_behind = [&](const Strand& a, const Strand& b) { return std::is_lt(compare(machine.program, a, b)); };
    if (ready.size() > 1) std::swap(*std::ranges::min_element(ready, is_behind), ready.back());
    auto strand = std::move(ready.back());
    ready.pop_back();
    std::erase_if(ready, [&](const Strand& other) {
        const bool is_with_it = !is_behind(strand, other);
        if (is_with_it) strand.lanes |= other.lanes;
        return is_with_it;
    });
    return strand;
}

}  // namespace launchcheck::ptx
