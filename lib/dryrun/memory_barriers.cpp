#include "dryrun/memory_barriers.h"

#include "dryrun/addressing.h"
#include "dryrun/copies.h"

namespace launchcheck::ptx {
namespace {

constexpr unsigned after_address = 2;

// For each barrier that the lanes name: its block, its place there, and those lanes. If one cannot be told, nothing is
// known any more of what orders the block.
template <class Visit>
void for_each_barrier(const Turn& turn, const Visit& visit) {
    const auto& address = turn.source(0);
    auto& blocks = turn.machine.blocks;
    if ((turn.lanes & ~address.known) != 0 || turn.unsure != 0) {
        turn.fall_short(Shortfall::Cause::index_from_data);
        turn.block().lose_track();
    }
    for_each_distinct(address, turn.lanes & address.known, [&](Bits bits, Lanes lanes) {
        const auto whole = bits + turn.source(1).bits[0];
        const auto rank = turn.instruction.reaches_cluster ? rank_of(whole) : turn.block().rank;
        if (rank < blocks.size()) visit(blocks[rank], without_rank(whole), lanes);
    });
}

void count_down(MemoryBarrier& barrier, std::int64_t count) {
    if ((barrier.pending -= count) > 0) return;
    barrier.pending += barrier.expected;
    ++barrier.phase;
    barrier.complete = barrier.gathering;
}

}  // namespace

void init_memory_barrier(const Turn& turn) {
    const Reach reach{.base = turn.source(0),
                      .offset = turn.source(1).bits[0],
                      .space = turn.instruction.space,
                      .lanes = turn.lanes,
                      .bytes = 8,
                      .writes = true,
                      .is_strong = true};
    Accesses accesses{turn, reach};
    while (const auto* access = accesses.next()) forget_bytes(turn, *access);
    const auto& count = turn.source(after_address);
    for_each_barrier(turn, [&](Block& block, Bits place, Lanes lanes) {
        const auto expected = static_cast<std::int64_t>(count.at(first_of(lanes)) & 0xfffff);
        holds(count.known, first_of(lanes)) ? void(block.memory_barriers[place] = {expected, expected})
                                            : void(block.memory_barriers.erase(place));
    });
}

void arrive_at_memory_barrier(const Turn& turn) {
    auto& machine = turn.machine;
    const auto op = turn.instruction.op;
    const bool has_count = op == Op::mbarrier_arrive && turn.instruction.sources > after_address;
    const auto& count = turn.source(after_address);
    Value token;
    token.state() = {.origins = origin::any_index, .is_uniform = false};
    if (op == Op::mbarrier_copies) finish_copies(machine, turn.warp, turn.lanes);
    for_each_barrier(turn, [&](Block& block, Bits place, Lanes lanes) {
        if (op == Op::mbarrier_expect) forget_shared(machine, block);
        if (op != Op::mbarrier_arrive) block.awaits_async_work = true;
        if (has_count && (lanes & ~count.known) != 0) block.memory_barriers.erase(place);
        const auto found = block.memory_barriers.find(place);
        if (found == block.memory_barriers.end()) return;
        auto& barrier = found->second;
        machine.order.release(turn.warp.group_index, barrier.gathering);
        token.known |= lanes;
        for_each_lane(op == Op::mbarrier_arrive || turn.mode() == Mode::arrive ? lanes : 0, [&](unsigned lane) {
            const auto arrivals = static_cast<std::int64_t>(has_count ? count.at(lane) & 0xfffff : 1);
            token.bits[lane] = barrier.phase;
            if (turn.mode() == Mode::drop) barrier.expected -= arrivals;
            count_down(barrier, arrivals);
        });
    });
    machine.steps += 4;
    token.vague = ~token.known;
    turn.commit(token);
}

bool pass_memory_barrier(const Turn& turn) {
    const auto& awaited = turn.source(after_address);
    bool is_complete = true;
    for_each_barrier(turn, [&](Block& block, Bits place, Lanes lanes) {
        const auto found = block.memory_barriers.find(place);
        if (found == block.memory_barriers.end() || (lanes & ~awaited.known) != 0) {
            turn.fall_short(Shortfall::Cause::stuck);
            return turn.block().lose_track();
        }
        const auto phase = found->second.phase;
        const auto is_open = [&](unsigned lane) {
            return turn.mode() == Mode::parity ? (phase & 1) == (awaited.at(lane) & 1) : phase == awaited.at(lane);
        };
        lanes_where(lanes, is_open) != 0 ? void(is_complete = false)
                                         : turn.machine.order.acquire(turn.warp.group_index, found->second.complete);
    });
    if (!is_complete) return false;
    // Bytes are not counted, so the thread that sends them may not even have run yet.
    if (turn.block().awaits_async_work && turn.machine.program.signals_by_bytes) turn.block().lose_order();
    auto& result = turn.target();
    result.set(1);
    turn.commit(result);
    return true;
}

}  // namespace launchcheck::ptx
