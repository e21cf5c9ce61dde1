#include "dryrun/execution.h"

#include <algorithm>

#include "dryrun/accesses.h"
#include "dryrun/arithmetic.h"
#include "dryrun/barriers.h"
#include "dryrun/copies.h"
#include "dryrun/memory_barriers.h"
#include "dryrun/skipping.h"

namespace launchcheck::ptx {
namespace {

void give_active_mask(const Turn& turn) {
    auto& result = turn.target();
    turn.doubt ? result.reset() : result.set(turn.lanes);
    result.origins = origin::any_index;
    turn.commit(result);
}

void execute(const Turn& turn) {
    switch (turn.instruction.op) {
        case Op::calculate:
            return calculate(turn);
        case Op::move:
            return move(turn);
        case Op::select:
            return select(turn);
        case Op::unknown_results:
            return give_unknown_results(turn);
        case Op::is_in_space:
            return test_space(turn);
        case Op::map_to_rank:
            return map_to_rank(turn);
        case Op::active_mask:
            return give_active_mask(turn);
        case Op::load:
            return load(turn);
        case Op::store:
            return store(turn);
        case Op::atomic:
            return update_atomically(turn);
        case Op::matrix_rows:
        case Op::matrix_tile:
            return move_matrix(turn);
        case Op::copy:
            return start_copy(turn);
        case Op::commit_copies:
            return commit_copies(turn);
        case Op::await_copies:
            return await_copies(turn);
        case Op::bulk_copy:
            return copy_in_bulk(turn);
        case Op::unmodelled:
            return run_unmodelled(turn);
        case Op::fence:
            return turn.block().lose_order();
        case Op::mbarrier_init:
            return init_memory_barrier(turn);
        case Op::mbarrier_arrive:
        case Op::mbarrier_expect:
        case Op::mbarrier_copies:
            return arrive_at_memory_barrier(turn);
        case Op::cluster_arrive:
            return arrive_at_cluster(turn);
        default:
            return;
    }
}

}  // namespace

Verdict guard_of(const Turn& turn) {
    const auto& guard = turn.instruction.guard;
    const auto& predicate = turn.value_of(guard);
    turn.use(predicate, Use::Kind::branch);
    return {turn.lanes & predicate.known & (guard.negated ? ~predicate.truth() : predicate.truth()),
            turn.lanes & ~predicate.known};
}

const Instruction* run_basic_block(Machine& machine, Warp& warp, const Strand& strand, const Doubt* doubt) {
    const auto code = machine.program.code_of(machine.program.blocks[strand.block]);
    const bool skips_data = machine.depth == Depth::addresses;
    machine.steps += code.size() / 16 + 1;
    machine.thread_instructions += code.size() * std::popcount(strand.lanes);
    for (const auto& instruction : code) {
        if (skips_data && instruction.is_data && instruction.op != Op::load && !instruction.has(trait::effect))
            continue;
        ++machine.steps;
        Turn turn{machine, warp, strand, instruction, strand.lanes, 0, doubt};
        if (instruction.has(trait::ends_block)) {
            if (instruction.is_watched) record_for_loops(turn);
            return &instruction;
        }
        if (instruction.guard) {
            const auto [holds, unknown] = guard_of(turn);
            turn.lanes = holds | unknown;
            turn.unsure = unknown;
            if (turn.lanes == 0) continue;
        }
        if (instruction.is_watched) record_for_loops(turn);
        if (doubt && instruction.has(trait::joins_warps)) {
            turn.fall_short(Shortfall::Cause::branch_on_data);
            turn.block().lose_track();
        }
        execute(turn);
    }
    return nullptr;
}

bool begin_call(const Turn& turn) {
    constexpr std::size_t deepest = 64;
    const auto& program = turn.machine.program;
    const auto& call = turn.instruction;
    const auto is_same_function = [&](std::uint32_t block) {
        return program.code[program.blocks[block].end - 1].target == call.target;
    };
    const bool is_seen = call.op == Op::call;
    if (!is_seen || call.target == 0 || turn.strand.calls.size() == deepest ||
        std::ranges::any_of(turn.strand.calls, is_same_function)) {
        turn.machine.fall_short(is_seen ? Shortfall::Cause::recursion : Shortfall::Cause::unseen_call, turn.place(),
                                is_seen ? "" : program.names[call.target]);
        turn.block().lose_track();
        return false;
    }
    const auto& parameters = program.functions[call.target].parameters;
    for (unsigned i = 0; i < parameters.size(); ++i) {
        auto& address = turn.warp.registers[parameters[i].index];
        turn.lanes == turn.warp.alive ? address.assign(turn.source(i)) : address.blend(turn.source(i), turn.lanes);
    }
    return true;
}

}  // namespace launchcheck::ptx
