#include "code/registers.h"

#include <cstdint>
#include <span>
#include <vector>

namespace launchcheck::ptx {
namespace {

// Those that it reads come first.
template <class Visit>
void for_each_register(Program& program, Instruction& instruction, const Visit& visit) {
    const std::span operands{program.operands.data() + instruction.first_operand,
                             std::size_t{instruction.results} + instruction.sources};
    if (instruction.guard.is_register()) visit(instruction.guard, false);
    for (auto& source : operands.subspan(instruction.results)) {
        if (source.is_register()) visit(source, false);
    }
    for (auto& result : operands.first(instruction.results)) {
        if (result) visit(result, true);
    }
}

}  // namespace

// Other lanes of a warp run while some wait, so what a wait reads or writes is no temporary.
void classify_registers(Program& program) {
    struct Life {
        std::uint32_t block = nowhere;
        std::uint32_t writes = 0;
        bool is_temporary = false;
    };
    std::vector<Life> lives(program.registers);
    for (std::uint32_t block = 0; block < program.blocks.size(); ++block) {
        for (auto i = program.blocks[block].first; i < program.blocks[block].end; ++i) {
            auto& instruction = program.code[i];
            const bool may_wait = instruction.has(trait::ends_block) && instruction.op != Op::branch;
            for_each_register(program, instruction, [&](const Operand& operand, bool is_written) {
                auto& life = lives[operand.index];
                if (life.block == nowhere) life = {block, 0, is_written && !instruction.guard};
                if (life.block != block || may_wait) life.is_temporary = false;
                if (is_written) ++life.writes;
            });
        }
    }
    for (auto& instruction : program.code) {
        for_each_register(program, instruction, [&](Operand& operand, bool /*is_written*/) {
            const auto& life = lives[operand.index];
            using enum Operand::Kind;
            operand.kind = life.is_temporary ? temporary : life.writes <= 1 ? written_once : rewritten;
        });
    }
}

void assign_registers(Program& program) {
    std::vector<std::uint32_t> last_use(program.registers);
    for (auto& instruction : program.code)
        for_each_register(program, instruction, [&](const Operand& operand, bool /*is_written*/) {
            last_use[operand.index] = program.index_of(instruction);
        });

    std::vector<std::uint32_t> numbers(program.registers, nowhere);
    std::uint32_t count = 0;
    const auto renumber = [&](std::uint32_t& reg) {
        if (numbers[reg] == nowhere) numbers[reg] = count++;
        reg = numbers[reg];
    };
    std::vector<std::uint32_t> free;
    std::vector<std::uint32_t> ending;
    for (auto& instruction : program.code) {
        for_each_register(program, instruction, [&](Operand& operand, bool /*is_written*/) {
            const auto old = operand.index;
            const bool is_temporary = operand.kind == Operand::Kind::temporary;
            if (is_temporary && numbers[old] == nowhere && !free.empty()) {
                numbers[old] = free.back();
                free.pop_back();
            }
            renumber(operand.index);
            if (!is_temporary || last_use[old] != program.index_of(instruction)) return;
            last_use[old] = nowhere;
            ending.push_back(operand.index);
        });
        for (const auto& result : program.results_of(instruction)) {
            for (const auto& source : program.sources_of(instruction))
                instruction.reads_own_result |= result && source.is_register() && source.index == result.index;
        }
        free.insert(free.end(), ending.begin(), ending.end());
        ending.clear();
    }
    for (auto& special : program.specials) renumber(special.operand.index);
    for (auto& function : program.functions) {
        for (auto& parameter : function.parameters) renumber(parameter.index);
    }
    for (auto& loop : program.loops) {
        for (auto& reg : loop.counters) renumber(reg);
        for (auto& reg : loop.accumulators) renumber(reg);
    }
    program.registers = count;
}

}  // namespace launchcheck::ptx
