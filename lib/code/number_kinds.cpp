#include "code/number_kinds.h"

#include <algorithm>
#include <span>
#include <vector>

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

}  // namespace launchcheck::ptx
