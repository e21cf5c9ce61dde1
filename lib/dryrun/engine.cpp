#include "dryrun/engine.h"

#include <algorithm>
#include <utility>

#include "dryrun/barriers.h"
#include "dryrun/both_ways.h"
#include "dryrun/exchanges.h"
#include "dryrun/execution.h"
#include "dryrun/memory_barriers.h"
#include "dryrun/skipping.h"
#include "dryrun/start.h"
#include "dryrun/strands.h"

namespace launchcheck::ptx {
namespace {

Strand part_of(Strand strand, Lanes lanes) {
    strand.lanes = lanes;
    return strand;
}

// A check that can only trap is taken to pass.
void branch(Machine& machine, Warp& warp, Strand strand) {
    const auto& blocks = machine.program.blocks;
    const auto& block = blocks[strand.block];
    auto [taken, unknown] = guard_of(Turn::at_end(machine, warp, strand));
    if (unknown != 0 && (blocks[block.next].is_doomed || blocks[block.taken].is_doomed)) {
        if (blocks[block.next].is_doomed) taken |= unknown;
        unknown = 0;
    }
    const auto rest = strand.lanes & ~taken & ~unknown;
    if (taken == strand.lanes || rest == strand.lanes)
        return go_to(machine, warp, std::move(strand), taken != 0 ? block.taken : block.next);
    if (taken != 0) go_to(machine, warp, part_of(strand, taken), block.taken);
    if (rest != 0) go_to(machine, warp, part_of(strand, rest), block.next);
    if (unknown != 0) follow_both_ways(machine, warp, part_of(strand, unknown));
}

void call(Machine& machine, Warp& warp, Strand strand) {
    const auto turn = Turn::at_end(machine, warp, strand);
    if (!begin_call(turn)) return end_lanes(machine, warp, strand.lanes);
    strand.calls.push_back(strand.block);
    go_to(machine, warp, std::move(strand), machine.program.functions[turn.instruction.target].entry);
}

void return_from_call(Machine& machine, Warp& warp, Strand strand) {
    if (strand.calls.empty()) return end_lanes(machine, warp, strand.lanes);
    strand.block = strand.calls.back();
    strand.calls.pop_back();
    const auto next = machine.program.blocks[strand.block].next;
    go_to(machine, warp, std::move(strand), next);
}

void meet_at_exchange(Machine& machine, Warp& warp, Strand strand) {
    std::erase_if(warp.waiting, [&](const Strand& other) {
        const bool is_here = other.block == strand.block && other.calls == strand.calls;
        if (is_here) strand.lanes |= other.lanes;
        return is_here;
    });
    const auto done = exchange(Turn::at_end(machine, warp, strand));
    const auto next = machine.program.blocks[strand.block].next;
    if (done != strand.lanes) warp.waiting.push_back(part_of(strand, strand.lanes & ~done));
    if (done != 0) go_to(machine, warp, part_of(std::move(strand), done), next);
}

bool is_wait_over(const Turn& turn) {
    const auto op = turn.instruction.op;
    return (op == Op::mbarrier_wait && pass_memory_barrier(turn)) ||
           (op == Op::cluster_wait && pass_cluster_barrier(turn));
}

void finish_basic_block(Machine& machine, Warp& warp, Strand strand, const Instruction* last) {
    const auto next = machine.program.blocks[strand.block].next;
    switch (last ? last->op : Op::nothing) {
        case Op::branch:
            return branch(machine, warp, std::move(strand));
        case Op::call:
        case Op::unseen_call:
            return call(machine, warp, std::move(strand));
        case Op::ret:
            return return_from_call(machine, warp, std::move(strand));
        case Op::exit:
            return end_lanes(machine, warp, strand.lanes);
        case Op::exchange:
            return meet_at_exchange(machine, warp, std::move(strand));
        case Op::barrier:
            return arrive_at_barrier(machine, warp, std::move(strand));
        case Op::trap:
            Turn::at_end(machine, warp, strand).fall_short(Shortfall::Cause::trap);
            machine.last_step = 0;
            return;
        default:
            if (last && !is_wait_over(Turn::at_end(machine, warp, strand)))
                return warp.waiting.push_back(std::move(strand));
            return go_to(machine, warp, std::move(strand), next);
    }
}

void advance(Machine& machine, Warp& warp) {
    const auto& program = machine.program;
    auto strand = take_hindmost(machine, warp);
    const auto loop = program.blocks[strand.block].loop;
    if (std::exchange(strand.is_next_round, false)) {
        ++warp.round;
        if (machine.steps >= machine.hurry_step)
            return leave_loop(machine, warp, std::move(strand), program.loops[loop]);
        if (!begin_round(machine, warp, strand)) return warp.parked.push_back(std::move(strand));
    } else if (loop != nowhere && program.loops[loop].header == strand.block &&
               !std::exchange(strand.was_parked, false)) {
        enter_loop(machine, warp, loop);
    }
    const auto* last = run_basic_block(machine, warp, strand);
    finish_basic_block(machine, warp, std::move(strand), last);
}

// False if no lane could go on.
bool advance_all(Machine& machine) {
    bool has_moved = false;
    for (auto& warp : machine.warps) {
        wake(machine, warp, is_wait_over);
        for (; !warp.ready.empty() && !machine.is_over(); has_moved = true) advance(machine, warp);
    }
    machine.steps += machine.warps.size() / 8;
    return has_moved;
}

// A test of a phase may fail, and the thread may then do other work.
bool fail_tests(Machine& machine, Warp& warp) {
    return wake(machine, warp, [](const Turn& turn) {
        if (turn.instruction.op != Op::mbarrier_wait) return false;
        auto& result = turn.target();
        result.set(0);
        turn.commit(result);
        return true;
    });
}

// When all wait. The ways out come in the order of how surely they are right.
bool get_unstuck(Machine& machine, int& failures_left) {
    const auto in_any_warp = [&](bool (*attempt)(Machine&, Warp&)) {
        bool has_worked = false;
        for (auto& warp : machine.warps) has_worked = attempt(machine, warp) || has_worked;
        return has_worked;
    };
    return std::ranges::any_of(machine.blocks, [&](Block& block) { return unpark(machine, block); }) ||
           in_any_warp(match_exchanges) || (failures_left-- > 0 && in_any_warp(fail_tests)) ||
           in_any_warp(give_up_exchange);
}

}  // namespace

BlockRun run_block(Machine& machine, const Request& request) {
    const auto first_step = machine.steps;
    machine.observers = request.observers;
    machine.depth = request.depth;
    machine.hurry_step = first_step + request.most_steps / 4 * 3;
    machine.last_step = first_step + request.most_steps;
    machine.shortfall.reset();
    machine.may_store = false;
    if (!start_blocks(machine, request.block, request.is_probe)) return {Shortfall{Shortfall::Cause::out_of_steps}};
    for (int failures_left = 256;
         !machine.is_over() && (advance_all(machine) || get_unstuck(machine, failures_left));) {
    }
    for (auto& warp : machine.warps) {
        if (warp.alive == 0) continue;
        if (!machine.is_over() && !warp.waiting.empty())
            Turn::at_end(machine, warp, warp.waiting[0]).fall_short(Shortfall::Cause::stuck);
        if (!machine.shortfall) machine.shortfall = {Shortfall::Cause::out_of_steps};
    }
    const auto block = std::ranges::find(machine.blocks, request.block, &Block::index);
    return {machine.shortfall, machine.steps - first_step, block->warps[0].accesses, machine.may_store};
}

}  // namespace launchcheck::ptx
