#include "ptx/passes.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "ptx/arithmetic.h"

namespace launchcheck::ptx {
namespace {

using Treatment = unsigned;
constexpr Treatment as_integer = 1 << 0;
constexpr Treatment as_float = 1 << 1;
constexpr Treatment as_bits = 1 << 2;

// How arithmetic treats a value of this type: one of its sources, or its result.
Treatment treatment_by(const Instruction& instruction, Type type) {
    constexpr unsigned narrow_bits = 16;
    if (type.is_narrow_float) return type.bits == narrow_bits ? as_float : as_bits;
    if (type.is_float) return as_float;
    const auto& form = instruction.form;
    const auto algebra = instruction.row->algebra;
    const bool cuts = algebra == Algebra::conversion && !form.type.is_float && form.type.bits < form.source.bits;
    if (instruction.has(trait::moves_bits) || cuts) return as_bits;
    const bool tests_equality = algebra == Algebra::comparison && instruction.row->mode != Mode::bound;
    return tests_equality || algebra == Algebra::shift ? 0 : as_integer;
}

class Treatments {
public:
    explicit Treatments(std::uint32_t registers) : by_register_(registers) {}

    Treatment of(std::span<const Operand> operands) const {
        Treatment all = 0;
        for (const auto& each : operands) all |= each.is_register() ? by_register_[each.index] : 0;
        return all;
    }

    void add(std::span<const Operand> operands, Treatment treatment) {
        for (const auto& each : operands) {
            if (each.is_register()) by_register_[each.index] |= treatment;
        }
    }

private:
    std::vector<Treatment> by_register_;
};

NumberKind kind_for(Treatment treatment) {
    return treatment == as_integer ? NumberKind::integer
           : treatment == as_float ? NumberKind::floating
                                   : NumberKind::unknown;
}

void note_parameter(Program& program, const Instruction& load) {
    const auto sources = program.sources_of(load);
    const auto is_constant = [](const Operand& each) { return each.kind == Operand::Kind::constant; };
    if (load.elements != 1 || !load.is_used || sources.size() < 2 || !std::ranges::all_of(sources, is_constant)) return;
    const auto& base = program.constants[sources[0].index];
    if (base.variable != 0) return;
    const auto offset = base.number.value_or(0) + program.constants[sources[1].index].number.value_or(0);
    if (offset >= parameter_bytes(program.parameters)) return;
    program.numbers_read[to_dimension(offset)] = {load.form.type.is_float ? NumberKind::floating : load.number,
                                                  load.bytes};
}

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

// Visits the registers that the instruction reads, and then the ones that it writes.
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

void find_number_kinds(Program& program) {
    Treatments used{program.registers};
    Treatments made{program.registers};
    const auto is_copy = [](const Instruction& each) { return each.op == Op::move || each.op == Op::select; };
    for (const auto& each : program.code) {
        if (is_copy(each))
            made.add(program.results_of(each),
                     made.of(program.sources_of(each).first(std::min<unsigned>(each.sources, 2))));
        if (each.op != Op::calculate) continue;
        used.add(program.sources_of(each), treatment_by(each, each.form.source));
        made.add(program.results_of(each), treatment_by(each, each.form.type));
    }
    std::for_each(program.code.rbegin(), program.code.rend(), [&](Instruction& each) {
        const auto sources = program.sources_of(each);
        if (is_copy(each)) used.add(sources, used.of(program.results_of(each)));
        if (each.op == Op::store && sources.size() > 2) each.number = kind_for(made.of(sources.subspan(2)));
        if (each.op != Op::load) return;
        each.number = kind_for(used.of(program.results_of(each)));
        note_parameter(program, each);
    });
}

void find_used_bytes(Program& program) {
    constexpr unsigned word = 4;
    const auto used = used_bits(program);
    const bool swaps_words = std::ranges::any_of(program.code, [](const Instruction& each) {
        return each.row->mode == Mode::swap_if_equal && each.bytes == word;
    });
    for (auto& each : program.code) {
        if (each.op == Op::load) cut_load(program, used, each);
        const bool may_be_of_atomic =
            each.op == Op::atomic || (each.op == Op::load && (each.is_atomic_or_volatile || swaps_words));
        if (may_be_of_atomic && each.bytes == word) each.needed = 1;
    }
}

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
