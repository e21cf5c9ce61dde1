#include "dryrun/rules/witnessed.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "model/symbol.h"
#include "model/text.h"
#include "ptx/dependence.h"

namespace launchcheck {
namespace {

// Those that are no floats. A pointer among them does no harm, since it is far larger than any size.
std::vector<std::uint64_t> integer_arguments(const ptx::Program& program, std::string_view arguments) {
    std::vector<std::uint64_t> values;
    for (const auto& [offset, type] : program.numbers_read) {
        if (type.kind == NumberKind::floating || type.bytes > 8 || offset + type.bytes > arguments.size()) continue;
        std::memcpy(&values.emplace_back(), arguments.data() + offset, type.bytes);
    }
    return values;
}

// It is one of the values, or the product of two, as for a matrix. A square matrix has one side for both.
bool is_given_as_count(std::uint64_t size, const std::vector<std::uint64_t>& values) {
    return std::ranges::any_of(values, [&](auto side) {
        return side > 1 && size % side == 0 && (side == size || std::ranges::count(values, size / side) != 0);
    });
}

// "double" for a parameter of the type "double const*".
std::string pointee_at(std::uint32_t offset, const ptx::Program& program, std::string_view kernel) {
    const auto types = parameter_types(kernel);
    const std::size_t index =
        std::ranges::find(program.parameters, offset, &Parameter::offset) - program.parameters.begin();
    if (types.size() != program.parameters.size() || index >= types.size() || !types[index].ends_with('*')) return "";
    const auto type = replaced(types[index].substr(0, types[index].size() - 1), " const", "");
    return type == "void" ? "" : type;
}

}  // namespace

Witnessed witnessed(const Witness& witness, const KernelCode& code, std::string_view kernel, const Launch& launch,
                    std::string_view arguments) {
    const auto& program = *code.program;
    Witnessed seen{launch, base_name(kernel), code.writing().language};
    if (const auto filled = static_cast<std::uint64_t>(witness.other);
        witness.kind == Witness::Kind::unwritten_buffer_read && witness.bytes > 1 && filled > 1)
        seen.size_is_count = filled * witness.bytes <= witness.buffer.size &&
                             (filled * witness.bytes == witness.buffer.size ||
                              is_given_as_count(filled, integer_arguments(program, arguments)));
    if (!witness.is_out_of_bounds()) return seen;
    seen.bounds_check = ptx::bounds_check_of(program, witness.instruction);
    if (!witness.pointer) return seen;
    seen.element_type = pointee_at(*witness.pointer, program, kernel);
    const auto size = witness.buffer.size;
    seen.size_is_count = witness.bytes > 1 && witness.value >= 0 &&
                         static_cast<std::uint64_t>(witness.value) / witness.bytes < size &&
                         is_given_as_count(size, integer_arguments(program, arguments));
    return seen;
}

}  // namespace launchcheck
