#pragma once

#include <cstdint>
#include <string>

#include "dryrun/engine/machine.h"

namespace launchcheck::ptx {

// Lanes that follow both ways of a branch on data.
struct UnknownBranch {
    std::uint32_t place = 0;
    bool has_loop = false;
};

// One instruction, as some lanes of a warp run it.
struct ExecutionContext {
    Machine& machine;
    Warp& warp;
    const WarpSplit& split;
    const Instruction& instruction;
    Lanes lanes = split.lanes;
    Lanes unsure = 0;  // Those whose guard is unknown.
    const UnknownBranch* unknown_branch = nullptr;

    // For the last instruction of the warp split's basic block.
    static ExecutionContext at_end(Machine& machine, Warp& warp, const WarpSplit& split) {
        return {machine, warp, split, machine.program.code[machine.program.blocks[split.block].end - 1]};
    }

    Block& block() const { return *warp.block; }
    bool skips_data() const { return instruction.is_data && machine.depth == Depth::addresses; }
    Mode mode() const { return instruction.row->mode; }

    const Value& value_of(const Operand& operand) const {
        return operand.kind == Operand::Kind::constant ? warp.constants[operand.index] : warp.registers[operand.index];
    }

    const Value& read(const Operand& operand) const {
        return operand.negated ? negation_of(value_of(operand)) : value_of(operand);
    }

    // One that the instruction lacks is 0.
    const Value& source(unsigned index) const {
        return index < instruction.sources ? read(machine.program.sources_of(instruction)[index]) : machine.zero;
    }

    // Where to make a result, which is its very register if nothing else in that matters. It then needs `commit`.
    Value& target(unsigned index = 0) const {
        const auto& result = result_operand(index);
        const bool is_free = result && !instruction.reads_own_result && others_in(result) == 0;
        return is_free ? warp.registers[result.index] : machine.results[index % machine.results.size()];
    }

    void commit(Value& value, unsigned index = 0) const {
        const auto& result = result_operand(index);
        // A number that is the same in every thread has no sign of its own, and is taken for a signed one.
        if (value.is_uniform && result.bits == 32 && !value.varies()) {
            value.bits[0] = extended(value.bits[0], {32, true});
            value.is_spread = false;
        }
        const auto lost = ~lanes | (unknown_branch && result.kind == Operand::Kind::rewritten ? all_lanes : unsure);
        if (lost != 0) value.forget(lost);
        if (result && &value != &warp.registers[result.index]) copy_to(result, value);
    }

    void forget_results() const;

    std::uint32_t place() const;
    Actor actor(Lanes some) const;

    // Tells where tainted values have come to.
    void use(const Value& value, Use::Kind kind, Lanes some = all_lanes) const {
        if ((value.tainted & lanes & some) != 0) tell_uses(value, kind, value.tainted & lanes & some);
    }

    // Under a branch on data, that branch is the cause.
    void leave_gap(Reason cause, const std::string& detail = {}) const;

    void join_lanes(Lanes some) const;

private:
    const Operand& result_operand(unsigned index) const {
        static constexpr Operand none;
        return index < instruction.results ? machine.program.operands[instruction.first_operand + index] : none;
    }

    Lanes others_in(const Operand& result) const {
        const auto concerned = (result.kind == Operand::Kind::temporary ? split.lanes : warp.alive) & ~lanes;
        return concerned == 0 ? 0 : concerned & ~warp.registers[result.index].unknown;
    }

    void copy_to(const Operand& result, const Value& value) const;
    const Value& negation_of(const Value& predicate) const;
    void tell_uses(const Value& value, Use::Kind kind, Lanes tainted) const;
};

}  // namespace launchcheck::ptx
