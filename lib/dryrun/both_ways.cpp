#include "dryrun/both_ways.h"

#include <algorithm>
#include <initializer_list>
#include <utility>
#include <vector>

#include "code/control_flow.h"
#include "dryrun/barriers.h"
#include "dryrun/exchanges.h"
#include "dryrun/execution.h"
#include "dryrun/strands.h"

namespace launchcheck::ptx {
namespace {

// With `includes_start`, the code begins at the top of its first basic block and not at that block's branch.
const Region& region_of(Machine& machine, std::uint32_t start, bool includes_start, std::uint32_t join) {
    const auto [entry, is_new] = machine.regions.try_emplace({2 * start + (includes_start ? 1 : 0), join});
    auto& region = entry->second;
    if (!is_new) return region;
    const auto& program = machine.program;
    auto& blocks = region.blocks = blocks_after(program, start, join);
    if (includes_start && !std::ranges::binary_search(blocks, start))
        blocks.insert(std::ranges::lower_bound(blocks, start), start);
    for (const auto index : blocks) {
        const auto& block = program.blocks[index];
        for (const auto next : {block.next, block.taken})
            region.has_loop = region.has_loop || (next <= index && next != join);
        for (const auto& instruction : program.code_of(block)) {
            for (const auto& result : program.results_of(instruction)) {
                if (result && result.kind != Operand::Kind::temporary) region.registers.push_back(result.index);
            }
        }
        machine.steps += (block.end - block.first) / 4;
    }
    std::ranges::sort(region.registers);
    region.registers.erase(std::unique(region.registers.begin(), region.registers.end()), region.registers.end());
    machine.steps += program.blocks.size() / 256;
    return region;
}

class Sweep {
public:
    Sweep(Machine& machine, Warp& warp, Strand& strand, const Region& region, Doubt doubt)
        : machine_{machine},
          warp_{warp},
          strand_{strand},
          region_{region},
          doubt_{doubt.place, doubt.has_loop || region.has_loop},
          visits_(region.blocks.size()) {}

    // It leaves the strand as it was.
    void run(std::initializer_list<std::uint32_t> starts) {
        const auto [lanes, block] = std::pair{strand_.lanes, strand_.block};
        for (const auto reg : region_.registers) warp_.registers[reg].forget(lanes);
        machine_.steps += 4 + (region_.registers.size() + visits_.size()) / 8;
        for (const auto start : starts) reach(start, lanes);
        while (next_ < visits_.size() && !machine_.is_over()) {
            auto& visit = visits_[next_];
            strand_.block = region_.blocks[next_++];
            strand_.lanes = visit.reached & ~visit.done;
            visit.done = visit.reached;
            if (strand_.lanes != 0) run_block();
        }
        strand_.lanes = lanes;
        strand_.block = block;
    }

private:
    struct Visit {
        Lanes reached = 0;
        Lanes done = 0;
    };

    void reach(std::uint32_t block, Lanes lanes) {
        const auto found = std::ranges::lower_bound(region_.blocks, block);
        if (found == region_.blocks.end() || *found != block || machine_.program.blocks[block].is_doomed) return;
        const std::size_t index = found - region_.blocks.begin();
        visits_[index].reached |= lanes;
        if (visits_[index].reached != visits_[index].done) next_ = std::min(next_, index);
    }

    void call(const Turn& turn) {
        if (!begin_call(turn)) return;
        const auto entry = machine_.program.functions[turn.instruction.target].entry;
        strand_.calls.push_back(strand_.block);
        Sweep{machine_, warp_, strand_, region_of(machine_, entry, true, nowhere), doubt_}.run({entry});
        strand_.calls.pop_back();
    }

    void run_block() {
        const auto& block = machine_.program.blocks[strand_.block];
        auto going_on = strand_.lanes;
        if (const auto* last = run_basic_block(machine_, warp_, strand_, &doubt_)) {
            const Turn turn{machine_, warp_, strand_, *last, strand_.lanes, 0, &doubt_};
            if (last->op == Op::branch) {
                const auto [holds, unknown] = guard_of(turn);
                reach(block.taken, holds | unknown);
                going_on &= ~holds;
            } else if (last->op == Op::call || last->op == Op::unseen_call) {
                call(turn);
            } else if (last->op == Op::exchange) {
                exchange(turn);
            } else if (last->has(trait::joins_warps) || last->op == Op::exit) {
                turn.fall_short(Shortfall::Cause::branch_on_data);
                turn.forget_results();
                warp_.block->lose_track();
            }
        }
        reach(block.next, going_on);
    }

    Machine& machine_;
    Warp& warp_;
    Strand& strand_;
    const Region& region_;
    const Doubt doubt_;
    std::vector<Visit> visits_;
    std::size_t next_ = 0;
};

void go_to_join(Machine& machine, Warp& warp, Strand strand, std::uint32_t join, std::uint32_t place) {
    if (join != nowhere) return go_to(machine, warp, std::move(strand), join);
    machine.fall_short(Shortfall::Cause::branch_on_data, place);
    warp.block->lose_track();
    end_lanes(machine, warp, strand.lanes);
}

}  // namespace

void follow_both_ways(Machine& machine, Warp& warp, Strand strand) {
    const auto& block = machine.program.blocks[strand.block];
    const auto turn = Turn::at_end(machine, warp, strand);
    const auto place = turn.place();
    const bool had_shortfall = machine.shortfall.has_value();
    const bool is_by_argument = (turn.value_of(turn.instruction.guard).origins & origin::unknown_argument) != 0;
    Sweep{machine, warp, strand, region_of(machine, strand.block, false, block.join), {place}}.run(
        {block.next, block.taken});
    go_to_join(machine, warp, std::move(strand), block.join, place);
    if (is_by_argument && !had_shortfall && machine.shortfall)
        machine.shortfall = {Shortfall::Cause::unknown_argument, machine.program.location_of(place)};
}

void leave_loop(Machine& machine, Warp& warp, Strand strand, const Loop& loop) {
    const auto place = machine.program.blocks[loop.end - 1].end - 1;
    machine.fall_short(loop.is_endless ? Shortfall::Cause::endless_loop : Shortfall::Cause::out_of_steps, place);
    Sweep{machine, warp, strand, region_of(machine, loop.header, true, loop.join), {place}}.run({loop.header});
    go_to_join(machine, warp, std::move(strand), loop.join, place);
}

}  // namespace launchcheck::ptx
