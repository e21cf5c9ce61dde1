#include "instrument/loaded_pointers.h"

#include <algorithm>

namespace launchcheck::ptx {
namespace {

constexpr std::size_t most_lookups = 128;  // Each is 100 instructions for the driver to compile.

bool may_be_global(const Program& program, const Provenances& provenances, const Instruction& access) {
    if (access.space != Space::generic) return access.space == Space::global;
    return std::ranges::none_of(provenances.of(program.sources_of(access).front()).roots,
                                [&](Root root) { return program.variables[root.variable].space == Space::shared; });
}

}  // namespace

LoadedPointers::LoadedPointers(const Program& program, const Provenances& provenances)
    : program_{program},
      provenances_{provenances},
      has_locals_{std::ranges::count(program.variables, Space::local, &Variable::space) != 0} {}

// What a thread has put into shared or local memory itself may already have left its buffer.
bool LoadedPointers::can_look_up(const Instruction& load) const {
    if (load.op != Op::load || load.form.type.bits != 64 || load.form.type.is_float || load.sources == 0) return false;
    if (load.space == Space::constant) return true;
    if (load.space == Space::passed)
        return provenances_.of(program_.sources_of(load).front()).roots.contains({0, nowhere});
    return may_be_global(program_, provenances_, load) && (load.space == Space::global || !has_locals_);
}

// The sources whose buffer the result points into. A sum of two possible pointers has none.
std::vector<Operand> LoadedPointers::pointers_in(const Instruction& instruction) const {
    const auto sources = program_.sources_of(instruction);
    if (instruction.results != 1 || instruction.form.type.is_float || sources.empty()) return {};
    if (instruction.op == Op::move) return {sources[0]};
    if (instruction.op == Op::select && instruction.row->name == "selp" && sources.size() == 3)
        return {sources[0], sources[1]};
    if (instruction.op != Op::calculate || sources.size() < 2) return {};
    const auto algebra = instruction.row->algebra;
    if (algebra == Algebra::product && sources.size() == 3) return {sources[2]};
    if (algebra == Algebra::difference ||
        (algebra == Algebra::bit_and && number_of(program_, sources[1]).value_or(0) < 0))
        return {sources[0]};
    if (algebra != Algebra::sum && algebra != Algebra::bit_or) return {};
    const auto likelihood = [&](Operand term) {
        const auto value = provenances_.of(term);
        return value.adds_unknown ? 2 : value.roots.empty() ? 0 : 1;
    };
    const auto difference = likelihood(sources[0]) - likelihood(sources[1]);
    return difference == 0 ? std::vector<Operand>{} : std::vector{sources[difference > 0 ? 0 : 1]};
}

// The table has the buffers as they were at the launch. A kernel that polls memory may be told of later ones.
void LoadedPointers::find_candidates() {
    may_have_entry_.resize(program_.registers);
    const auto polls = [&](const Instruction& each) {
        return each.op == Op::load && each.is_atomic_or_volatile && !each.is_uncached && each.sources > 0 &&
               may_be_global(program_, provenances_, each);
    };
    for (bool has_grown = std::ranges::none_of(program_.code, polls); std::exchange(has_grown, false);) {
        for (const auto& instruction : program_.code) {
            for (const auto result : program_.results_of(instruction)) {
                if (!result.is_register() || result.bits != 64 || may_have_entry(result)) continue;
                if (can_look_up(instruction) ||
                    std::ranges::any_of(pointers_in(instruction), [&](Operand each) { return may_have_entry(each); }))
                    may_have_entry_[result.index] = has_grown = true;
            }
        }
    }
}

bool LoadedPointers::follow(Operand pointer) {
    if (may_have_entry_.empty()) find_candidates();
    if (!may_have_entry(pointer)) return false;
    for (std::vector due{pointer.index}; !due.empty();) {
        const auto reg = due.back();
        due.pop_back();
        if (!flow_.registers.insert(reg).second) continue;
        for (const auto index : writers_.of(reg)) {
            const auto& writer = program_.code[index];
            const auto results = program_.results_of(writer);
            const auto result =
                std::ranges::find_if(results, [&](Operand each) { return each.is_register() && each.index == reg; });
            EntryStep step{reg, to_dimension(result - results.begin()),
                           can_look_up(writer) && lookups_++ < most_lookups};
            for (const auto source : pointers_in(writer)) {
                step.sources.push_back(may_have_entry(source) ? std::optional{source.index} : std::nullopt);
                if (may_have_entry(source)) due.push_back(source.index);
            }
            flow_.steps.emplace(index, std::move(step));
        }
    }
    return true;
}

}  // namespace launchcheck::ptx
