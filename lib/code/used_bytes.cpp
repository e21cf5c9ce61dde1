#include "code/used_bytes.h"

#include <algorithm>
#include <bit>

#include "code/integers.h"

namespace launchcheck::ptx {
namespace {

using integer::low_bits;

constexpr Bits every_bit = ~Bits{0};

// `selector` has four bits for each byte of the result. Three choose among the bytes of both sources.
Bits permuted_from(unsigned source, Bits selector, Bits used) {
    Bits bits = 0;
    for (unsigned byte = 0; byte < 4; ++byte) {
        const auto chosen = selector >> 4 * byte & 7;
        if ((used >> 8 * byte & 0xff) != 0 && chosen / 4 == source) bits |= Bits{0xff} << 8 * (chosen % 4);
    }
    return bits;
}

// The bits of a source that matter, if `used` are those of the result. Only what unpacks a register is told apart.
Bits used_of_source(const Program& program, const Instruction& instruction, unsigned source, Bits used) {
    const auto sources = program.sources_of(instruction);
    const auto number = [&](std::size_t index) {
        return index < sources.size() ? number_of(program, sources[index]) : std::nullopt;
    };
    const auto& [row, form] = std::tie(*instruction.row, instruction.form);
    if (instruction.op == Op::move) return used;
    if (instruction.op == Op::store && source >= 2) return low_bits(form.type.bits);
    if (instruction.op != Op::calculate || !instruction.lanewise || form.type.is_float || form.source.is_float)
        return every_bit;
    if (used == 0) return 0;
    if (row.algebra == Algebra::conversion) return low_bits(std::min(form.type.bits, form.source.bits));
    if (row.algebra == Algebra::bit_and && number(1)) return used & *number(1);
    if (row.algebra == Algebra::right_shift && number(1) && !form.type.is_signed) return used << (*number(1) & 63);
    if (row.name == "bfe" && number(1) && number(2)) return low_bits((*number(1) & 0xff) + (*number(2) & 0xff));
    if (row.name == "prmt" && number(2)) return permuted_from(source, *number(2), used);
    return every_bit;
}

// For each register, the bits that anything reads. One pass backwards finds them. A result that an earlier instruction
// reads too, as in a loop, counts as all used.
std::vector<Bits> used_bits(const Program& program) {
    std::vector<std::uint32_t> first_read(program.registers, nowhere);
    for (const auto& instruction : program.code) {
        for (const auto& source : program.sources_of(instruction)) {
            if (source.is_register())
                first_read[source.index] = std::min(first_read[source.index], program.index_of(instruction));
        }
    }
    std::vector<Bits> used(program.registers);
    for (auto index = program.code.size(); index-- > 0;) {
        const auto& instruction = program.code[index];
        const auto sources = program.sources_of(instruction);
        Bits of_result = 0;
        for (const auto& result : program.results_of(instruction)) {
            if (result) of_result |= first_read[result.index] <= index ? every_bit : used[result.index];
        }
        if (instruction.guard.is_register()) used[instruction.guard.index] = every_bit;
        for (unsigned i = 0; i < sources.size(); ++i) {
            if (sources[i].is_register())
                used[sources[i].index] |=
                    used_of_source(program, instruction, i, of_result) & low_bits(sources[i].bits);
        }
    }
    return used;
}

// A load of which nothing is used stays whole, since no compiler has widened it.
void cut_load(const Program& program, const std::vector<Bits>& used, Instruction& load) {
    const unsigned size = load.bytes / load.elements;
    const auto results = program.results_of(load);
    for (auto i = results.size(); i-- > 0;) {
        if (!results[i] || used[results[i].index] == 0) continue;
        const auto bytes = static_cast<unsigned>(std::bit_width(used[results[i].index]) + 7) / 8;
        const auto end = i * size + (size > sizeof(Bits) ? size : std::min(bytes, size));
        load.needed = static_cast<std::uint16_t>(std::min<std::size_t>(load.needed, end));
        return;
    }
}

}  // namespace

void find_used_bytes(Program& program) {
    constexpr unsigned word = 4;
    const auto used = used_bits(program);
    const bool swaps_words = std::ranges::any_of(program.code, [](const Instruction& each) {
        return each.row->mode == Mode::swap_if_equal && each.bytes == word;
    });
    for (auto& each : program.code) {
        if (each.op == Op::load) cut_load(program, used, each);
        const bool may_be_of_atomic = each.op == Op::atomic || (each.op == Op::load && (each.is_strong || swaps_words));
        if (may_be_of_atomic && each.bytes == word) each.needed = 1;
    }
}

}  // namespace launchcheck::ptx
