#include "code/bounds_check.h"

#include <algorithm>
#include <set>
#include <span>
#include <vector>

#include "code/control_flow.h"
#include "code/dependence.h"

namespace launchcheck::ptx {
namespace {

struct Read {
    std::uint32_t instruction = 0;
    Operand operand;
};

// A temporary shares its number with others, so only the last write before the read is its own.
std::span<const std::uint32_t> writers_of(const Read& read, const Writers& writers) {
    const auto all = writers.of(read.operand.index);
    if (read.operand.kind != Operand::Kind::temporary) return all;
    const auto after = std::ranges::lower_bound(all, read.instruction);
    return {after == all.begin() ? after : after - 1, after};
}

// Where some values come from. What is loaded is data, whichever index chose it.
struct Ancestry {
    std::uint32_t indices = 0;   // As in AxisUse.
    std::vector<Read> compared;  // By each <, <=, > and >= on the way.
    std::set<std::uint32_t> instructions;
};

Ancestry ancestry_of(const Program& program, const Writers& writers, std::vector<Read> open) {
    Ancestry result;
    std::set<std::uint32_t> registers;
    auto& instructions = result.instructions;
    while (!open.empty()) {
        const auto read = open.back();
        open.pop_back();
        if (!read.operand.is_register()) continue;
        registers.insert(read.operand.index);
        for (const auto index : writers_of(read, writers)) {
            const auto& writer = program.code[index];
            if (writer.op == Op::load || writer.op == Op::atomic || !instructions.insert(index).second) continue;
            for (const auto& source : program.sources_of(writer)) {
                open.push_back({index, source});
                if (writer.row->mode == Mode::bound) result.compared.push_back(open.back());
            }
        }
    }
    for (const auto& [kind, axis, operand] : program.specials) {
        const auto bit = registers.contains(operand.index) ? 1U << static_cast<unsigned>(axis) : 0;
        if (kind == Special::Kind::thread) result.indices |= bit;
        if (kind == Special::Kind::block) result.indices |= bit << axes.size();
    }
    return result;
}

// The guards of the branches on which it depends whether an instruction is reached, and how often.
std::vector<Read> conditions_around(const Program& program, std::uint32_t instruction) {
    const auto& blocks = program.blocks;
    const auto here = block_of(program, instruction);
    std::vector<Read> conditions;
    for (std::uint32_t i = 0; i < blocks.size(); ++i) {
        const auto& block = blocks[i];
        if (!program.code[block.end - 1].has(trait::ends_block)) continue;
        const bool is_open_here = i < here && (block.join <= i || here < block.join);
        const bool ends_its_loop = block.loop != nowhere && program.loops[block.loop].holds(here) &&
                                   block.taken == program.loops[block.loop].header;
        if (is_open_here || ends_its_loop) conditions.push_back({block.end - 1, program.code[block.end - 1].guard});
    }
    return conditions;
}

}  // namespace

std::optional<BoundsCheck> bounds_check_of(const Program& program, std::uint32_t instruction) {
    const auto& kernel = program.functions.front();
    if (instruction < kernel.first || instruction >= kernel.end) return std::nullopt;
    const auto& access = program.code[instruction];
    // A copy's sources are its address in shared memory, that in global memory, and then its sizes.
    const auto sources = program.sources_of(access);
    const std::size_t base = access.op == Op::copy ? 2 : 0;
    if (sources.size() < base + 2) return std::nullopt;
    auto conditions = conditions_around(program, instruction);
    conditions.push_back({instruction, access.guard});
    for (auto i = base + 2; access.op == Op::copy && i < sources.size(); ++i)
        conditions.push_back({instruction, sources[i]});

    const Writers writers{program};
    const auto address = ancestry_of(program, writers, {{instruction, sources[base]}});
    const auto used = address.indices;
    const auto compared = ancestry_of(program, writers, conditions).compared;
    const auto checked = ancestry_of(program, writers, compared).indices;
    const auto loop = program.blocks[block_of(program, instruction)].loop;
    const auto is_of_loop = [&](auto each) { return program.loops[loop].holds(block_of(program, each)); };
    const bool is_uniform = std::ranges::none_of(axes, [&](Axis axis) { return AxisUse{used}.reads_thread(axis); });
    return BoundsCheck{used == 0 ? !compared.empty() : (used & checked) != 0,
                       loop != nowhere && is_uniform && std::ranges::any_of(address.instructions, is_of_loop),
                       {used & ~checked}};
}

}  // namespace launchcheck::ptx
