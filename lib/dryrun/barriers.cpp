#include "dryrun/barriers.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "dryrun/strands.h"

namespace launchcheck::ptx {
namespace {

bool reduces(const Turn& turn) { return turn.instruction.results != 0; }
std::uint32_t name_of(const Turn& turn) { return turn.source(0).at(first_of(turn.lanes)) & 15; }
bool waits_at(const Turn& turn, std::uint32_t name) {
    return turn.instruction.op == Op::barrier && name_of(turn) == name;
}

// What the threads at a barrier say, as in __syncthreads_count.
struct Votes {
    unsigned yes = 0;
    unsigned no = 0;
    bool has_unknown = false;

    void add(const Turn& turn) {
        const auto& predicate = turn.source(turn.instruction.sources - 1U);
        turn.use(predicate, Use::Kind::other);
        yes += std::popcount(turn.lanes & predicate.known & predicate.truth());
        no += std::popcount(turn.lanes & predicate.known & ~predicate.truth());
        has_unknown = has_unknown || (turn.lanes & ~predicate.known) != 0;
    }

    void give_result(const Turn& turn) const {
        const auto mode = turn.mode();
        const bool is_settled = (mode == Mode::all && no != 0) || (mode == Mode::any && yes != 0);
        auto& result = turn.target();
        result.set(mode == Mode::count ? yes : Bits{mode == Mode::all ? no == 0 : yes != 0});
        result.origins = origin::block | origin::not_linear;
        if (has_unknown && !is_settled) result.reset();
        turn.commit(result);
    }
};

void complete(Machine& machine, Block& block, std::uint32_t name, NamedBarrier& barrier) {
    std::vector<Actor> waiters;
    Votes votes{.has_unknown = block.has_lost_threads};
    std::uint32_t alive = 0;
    for (auto& warp : block.warps) {
        if (warp.alive != 0) alive |= only(warp.index);
        for (const auto& strand : warp.waiting) {
            const auto turn = Turn::at_end(machine, warp, strand);
            if (!holds(barrier.warps, warp.index) || !waits_at(turn, name)) continue;
            waiters.push_back(turn.actor(turn.lanes));
            if (reduces(turn)) votes.add(turn);
        }
    }
    if (!barrier.threads && !block.has_lost_threads && !waiters.empty())
        machine.tell(&Observer::barrier, std::span<const Actor>{waiters});
    join_clocks(barrier.clock, block.exited);
    for (auto& warp : block.warps) {
        const bool is_woken = holds(barrier.warps, warp.index) && wake(machine, warp, [&](const Turn& turn) {
                                  if (waits_at(turn, name) && reduces(turn)) votes.give_result(turn);
                                  return waits_at(turn, name);
                              });
        if (!is_woken) continue;
        machine.order.acquire(warp.group_index, barrier.clock);
        warp.round = 0;
        alive &= ~only(warp.index);
    }
    const auto is_with_first = [&](const Actor& each) { return each.place == waiters[0].place; };
    if (alive == 0 && std::ranges::all_of(waiters, is_with_first)) block.is_order_unknown = false;
    barrier.warps = 0;
    barrier.clock.clear();
}

// A warp counts as 32 threads, once all of its lanes are there or have exited.
void count_arrivals(Machine& machine, const Warp& warp, std::uint32_t name, NamedBarrier& barrier) {
    auto& arrived = barrier.arrived[warp.index];
    if (arrived != 0 && (warp.alive & ~arrived) == 0) {
        arrived = 0;
        barrier.warps |= only(warp.index);
    }
    const auto& warps = warp.block->warps;
    const bool is_complete = barrier.threads ? std::popcount(barrier.warps) * warp_size >= *barrier.threads
                                             : std::all_of(warps.rbegin(), warps.rend(), [&](const Warp& each) {
                                                   return each.alive == 0 || holds(barrier.warps, each.index);
                                               });
    if (barrier.warps != 0 && is_complete) complete(machine, *warp.block, name, barrier);
}

void count_cluster_arrivals(Warp& warp) {
    if (warp.at_cluster_barrier == 0 || (warp.alive & ~warp.at_cluster_barrier) != 0) return;
    warp.at_cluster_barrier = 0;
    ++warp.cluster_arrivals;
}

}  // namespace

void arrive_at_barrier(Machine& machine, Warp& warp, Strand strand) {
    const auto turn = Turn::at_end(machine, warp, strand);
    const auto next = machine.program.blocks[strand.block].next;
    const bool is_counted = turn.instruction.sources > (reduces(turn) ? 2 : 1);
    const auto& count = turn.source(is_counted ? 1 : 0);
    if ((turn.lanes & ~(turn.source(0).known & count.known)) != 0) {
        turn.fall_short(Shortfall::Cause::branch_on_data);
        turn.forget_results();
        warp.block->lose_track();
        return go_to(machine, warp, std::move(strand), next);
    }
    const auto name = name_of(turn);
    auto& barrier = warp.block->barriers[name];
    barrier.threads =
        is_counted ? std::optional{static_cast<std::uint32_t>(count.at(first_of(turn.lanes)))} : std::nullopt;
    barrier.arrived[warp.index] |= turn.lanes;
    machine.order.release(warp.group_index, barrier.clock);
    machine.steps += 4;
    turn.mode() == Mode::arrive ? go_to(machine, warp, std::move(strand), next)
                                : warp.waiting.push_back(std::move(strand));
    count_arrivals(machine, warp, name, barrier);
}

void end_lanes(Machine& machine, Warp& warp, Lanes lanes) {
    warp.alive &= ~lanes;
    machine.order.release(warp.group_index, warp.block->exited);
    machine.order.release(warp.group_index, machine.cluster_clocks[warp.cluster_arrivals % 2]);
    for (auto& [name, barrier] : warp.block->barriers) count_arrivals(machine, warp, name, barrier);
    count_cluster_arrivals(warp);
}

void arrive_at_cluster(const Turn& turn) {
    turn.machine.order.release(turn.warp.group_index, turn.machine.cluster_clocks[turn.warp.cluster_arrivals % 2]);
    turn.warp.at_cluster_barrier |= turn.lanes;
    count_cluster_arrivals(turn.warp);
}

bool pass_cluster_barrier(const Turn& turn) {
    auto& machine = turn.machine;
    const auto has_arrived = [&](const Warp& each) {
        return each.alive == 0 || each.cluster_arrivals >= turn.warp.cluster_arrivals;
    };
    if ((turn.warp.at_cluster_barrier & turn.lanes) != 0 ||
        !std::all_of(machine.warps.rbegin(), machine.warps.rend(), has_arrived))
        return false;
    machine.order.acquire(turn.warp.group_index, machine.cluster_clocks[(turn.warp.cluster_arrivals + 1) % 2]);
    turn.warp.round = 0;
    return true;
}

}  // namespace launchcheck::ptx
