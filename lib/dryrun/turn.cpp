#include "dryrun/turn.h"

namespace launchcheck::ptx {

const Value& Turn::negation_of(const Value& predicate) const {
    auto& negated = machine.negated;
    negated.assign(predicate);
    negated.separate();
    for_each_lane(negated.known, [&](unsigned lane) { negated.bits[lane] ^= 1; });
    return negated;
}

void Turn::copy_to(const Operand& result, const Value& value) const {
    auto& reg = warp.registers[result.index];
    others_in(result) == 0 ? reg.assign(value) : reg.blend(value, lanes);
}

void Turn::forget_results() const {
    for (unsigned i = 0; i < instruction.results; ++i) {
        auto& result = target(i);
        result.reset();
        commit(result, i);
    }
}

// A function of a library's header is not inlined in a build for debugging.
std::uint32_t Turn::place() const {
    const auto& program = machine.program;
    auto place = program.index_of(instruction);
    for (auto call = strand.calls.rbegin();
         call != strand.calls.rend() && !program.locations[program.code[place].location].is_users; ++call)
        place = program.blocks[*call].end - 1;
    return place;
}

Actor Turn::actor(Lanes some) const {
    const auto at = place();
    return {block().index,
            warp.index,
            warp.group_index,
            some,
            machine.program.index_of(instruction),
            at,
            strand.calls.empty() ? strand.block : strand.calls.front(),
            warp.round,
            doubt                  ? doubt->place
            : (some & unsure) != 0 ? at
                                   : nowhere};
}

void Turn::tell_uses(const Value& value, Use::Kind kind, Lanes marked) const {
    for_each_lane(marked, [&](unsigned lane) {
        const auto bits = value.at(lane);
        const auto& mark = machine.marks.at(bits & (mark_is_calculated - 1));
        machine.tell(&Observer::use, Use{actor(only(lane)), kind, mark, (bits & mark_is_calculated) != 0});
    });
}

void Turn::fall_short(Shortfall::Cause cause, const std::string& detail) const {
    if (machine.shortfall) return;
    if (doubt && detail.empty()) return machine.fall_short(Shortfall::Cause::branch_on_data, doubt->place);
    machine.fall_short(cause, place(), detail);
}

void Turn::join_lanes(Lanes some) const {
    if ((warp.alive & ~some) == 0) return machine.order.join_warp(warp.group_index);
    machine.order.join_lanes(warp.group_index, some);
    machine.steps += 4;
}

}  // namespace launchcheck::ptx
