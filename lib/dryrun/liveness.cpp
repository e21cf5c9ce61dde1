#include "dryrun/liveness.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace launchcheck::ptx {
namespace {

// A bit for each special register.
std::uint32_t live_specials(const Function& function) {
    std::vector<std::vector<const Instruction*>> writers(function.registers);
    std::vector<const Instruction*> needed;
    for (const auto& instruction : function.code) {
        if (instruction.has_effect || instruction.results.empty()) needed.push_back(&instruction);
        for (const auto& result : instruction.results) {
            if (result.kind == Operand::Kind::reg) writers[result.value].push_back(&instruction);
        }
    }
    std::uint32_t specials = 0;
    const auto need = [&](const Operand& operand) {
        if (operand.kind == Operand::Kind::special) specials |= 1U << operand.value;
        if (operand.kind == Operand::Kind::reg)
            std::ranges::copy(std::exchange(writers[operand.value], {}), std::back_inserter(needed));
    };
    std::vector<bool> seen(function.code.size());
    while (!needed.empty()) {
        const auto& instruction = *needed.back();
        needed.pop_back();
        if (seen[&instruction - function.code.data()]) continue;
        seen[&instruction - function.code.data()] = true;
        std::ranges::for_each(instruction.sources, need);
        need(instruction.address);
        need(instruction.guard.value_or(Operand{}));
    }
    return specials;
}

std::uint32_t live_specials(const Program& program) {
    std::uint32_t specials = 0;
    for (const auto& function : program.functions) specials |= live_specials(function);
    return specials;
}

}  // namespace

AxisUse axis_use(const Program& program) {
    AxisUse use{.read = live_specials(program), .has_other_identity = program.has_other_identity};
    for (const auto& function : program.functions) {
        for (const auto& instruction : function.code) {
            if (instruction.op == Op::store && instruction.space <= Space::global) use.stores = true;
        }
    }
    return use;
}

bool reads_grid_size(const Program& program, Axis axis) {
    return (live_specials(program) >> (static_cast<int>(Special::nctaid) + static_cast<int>(axis)) & 1) != 0;
}

}  // namespace launchcheck::ptx
