#include "instrument/ptxas_options.h"

#include <algorithm>

#include "model/input.h"
#include "model/text.h"

namespace launchcheck::ptx {
namespace {

// nvcc's own -fmad=false states the rounding of each product in the PTX, which keeps any compiler from fusing it.
bool has_fusable_product(const Program& program) {
    return std::ranges::any_of(program.code, [](const Instruction& each) {
        return each.row->name == "mul" && each.form.type.is_float && each.form.rounding == Rounding::none;
    });
}

}  // namespace

Compilation compilation_for(std::string_view ptxas_options, const Program& program) {
    const auto spaced = replaced(replaced(ptxas_options, "=", " "), "-O", "-O ");
    auto words = split(spaced, ' ');
    std::erase(words, "");
    Compilation compilation;
    for (std::size_t i = 1; i < words.size(); ++i) {
        const auto value = words[i];
        const auto is = [&](std::string_view name, std::string_view long_name) {
            return words[i - 1] == name || words[i - 1] == long_name;
        };
        const bool is_for_loads = is("-dlcm", "--def-load-cache");
        if (is("-O", "--opt-level")) compilation.is_optimised = value != "0";
        if (is_for_loads) compilation.loads_skip_l1 = value == "cg";
        if ((is_for_loads && value != "cg" && value != "ca") || is("-flcm", "--force-load-cache") ||
            is("-dscm", "--def-store-cache") || is("-fscm", "--force-store-cache") ||
            (is("-fmad", "--fmad") && value == "false" && has_fusable_product(program)))
            throw InputError{
                format("ptxas was given {}={}, which an instrumented kernel would lack", words[i - 1], value)};
    }
    return compilation;
}

}  // namespace launchcheck::ptx
