#include "dryrun/rules/divergent_barrier.h"

#include <algorithm>

#include "ptx/control_flow.h"

namespace launchcheck::ptx {

void DivergentBarrier::begin(std::span<const Dim3> blocks) {
    last_access_.resize(blocks.size() * divide_up(scene.launch.block.volume(), warp_size));
    for (auto& lanes : last_access_) lanes.fill(nowhere);
    first_unmatched_.clear();
}

void DivergentBarrier::access(const Access& access) {
    const auto& actor = access.actor;
    auto& lanes = last_access_[actor.group_warp];
    if (!actor.is_sure()) return;
    actor.lanes == all_lanes ? lanes.fill(actor.kernel_block)
                             : for_each_lane(actor.lanes, [&](unsigned lane) { lanes[lane] = actor.kernel_block; });
}

const std::vector<std::uint32_t>& DivergentBarrier::blocks_after_block(std::uint32_t block) {
    const auto [entry, is_new] = reachable_.try_emplace(block);
    if (is_new) entry->second = blocks_after(scene.program, block);
    if (is_new) machine.steps += entry->second.size();
    return entry->second;
}

bool DivergentBarrier::is_past(std::uint32_t block, std::uint32_t barrier) {
    return block != nowhere && std::ranges::binary_search(blocks_after_block(barrier), block) &&
           !std::ranges::binary_search(blocks_after_block(block), barrier);
}

void DivergentBarrier::barrier(std::span<const Actor> waiters) {
    if (witness && witness->kind == Witness::Kind::divergent_barrier) return;
    const auto [earliest, latest] = std::ranges::minmax_element(waiters, {}, &Actor::kernel_block);
    if (earliest->kernel_block != latest->kernel_block) first_unmatched_.try_emplace(earliest->block, *earliest);
    const auto unmatched = first_unmatched_.find(earliest->block);
    const auto& waiter = unmatched == first_unmatched_.end() ? *earliest : unmatched->second;

    std::array<Lanes, warp_size> there{};
    for (const auto& each : waiters) there[each.warp] |= each.lanes;
    const auto threads = scene.launch.block.volume();
    for (auto warp = to_dimension(divide_up(threads, warp_size)); warp-- > 0;) {
        auto& last_access = last_access_[waiter.group_warp - waiter.warp + warp];
        const auto exited = lanes_of_warp(threads, warp) & ~there[warp];
        const auto skipping = lanes_where(exited, [&](unsigned lane) {
            return is_past(std::exchange(last_access[lane], nowhere), waiter.kernel_block);
        });
        if (exited == 0 || (witness && skipping == 0)) continue;
        auto absent = waiter;
        absent.warp = warp;
        witness = witness_of(skipping != 0 ? Witness::Kind::divergent_barrier : Witness::Kind::exit_before_barrier,
                             absent, last_of(skipping != 0 ? skipping : exited));
        witness->partner.thread = thread_of(waiter, first_of(waiter.lanes));
        if (skipping != 0) return;
    }
}

}  // namespace launchcheck::ptx
