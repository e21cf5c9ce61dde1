#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

const Value& ExecutionContext::negation_of(const Value& predicate) const {
    auto& negated = machine.negated;
    negated.assign(predicate);
    negated.separate();
    for_each_lane(negated.known, [&](unsigned lane) { negated.bits[lane] ^= 1; });
    return negated;
}

void ExecutionContext::copy_to(const Operand& result, const Value& value) const {
    auto& reg = warp.registers[result.index];
    others_in(result) == 0 ? reg.assign(value) : reg.blend(value, lanes);
}

void ExecutionContext::forget_results() const {
    for (unsigned i = 0; i < instruction.results; ++i) {
        auto& result = target(i);
        result.reset();
        commit(result, i);
    }
}

// A function of a library's header is not inlined in a build for debugging.
std::uint32_t ExecutionContext::place() const {
    const auto& program = machine.program;
    auto place = program.index_of(instruction);
    for (auto call = split.calls.rbegin();
         call != split.calls.rend() && !program.locations[program.code[place].location].is_users; ++call)
        place = program.blocks[*call].end - 1;
    return place;
}

Actor ExecutionContext::actor(Lanes some) const {
    const auto at = place();
    return {block().index,
            warp.index,
            warp.group_index,
            some,
            machine.program.index_of(instruction),
            at,
            split.calls.empty() ? split.block : split.calls.front(),
            warp.iteration,
            unknown_branch         ? unknown_branch->place
            : (some & unsure) != 0 ? at
                                   : nowhere};
}

void ExecutionContext::tell_uses(const Value& value, Use::Kind kind, Lanes tainted) const {
    for_each_lane(tainted, [&](unsigned lane) {
        const auto bits = value.at(lane);
        const auto& taint = machine.taints.at(bits & (taint_is_calculated - 1));
        machine.tell(&Observer::use, Use{actor(only(lane)), kind, taint, (bits & taint_is_calculated) != 0});
    });
}

void ExecutionContext::leave_gap(Reason cause, const std::string& detail) const {
    if (machine.gap) return;
    if (unknown_branch && detail.empty()) return machine.leave_gap(Reason::branch_on_data, unknown_branch->place);
    machine.leave_gap(cause, place(), detail);
}

void ExecutionContext::join_lanes(Lanes some) const {
    if ((warp.alive & ~some) == 0) return machine.order.join_warp(warp.group_index);
    machine.order.join_lanes(warp.group_index, some);
    machine.steps += 4;
}

}  // namespace launchcheck::ptx
