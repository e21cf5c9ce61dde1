#include "instrument/instrument.h"

#include <algorithm>
#include <array>
#include <utility>

#include "instrument/check_text.h"
#include "instrument/function_text.h"
#include "instrument/report_text.h"
#include "model/input.h"
#include "model/text.h"
#include "ptx/module.h"

namespace launchcheck::ptx {
namespace {

// The functions that the driver supplies to any module.
constexpr auto library_functions = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"vprintf", "(.param .b32 result) vprintf(.param .b64 a, .param .b64 b)"},
    {"malloc", "(.param .b64 result) malloc(.param .b64 a)"},
    {"free", "free(.param .b64 a)"},
    {"__assertfail", "__assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e)"},
});

std::span<const Instruction> code_of(const Program& program, std::uint32_t function) {
    const auto& [first, end, entry, parameters] = program.functions[function];
    return {program.code.data() + first, end - first};
}

void refuse_unseen_calls(const Program& program) {
    const auto call = std::ranges::find(program.code, Op::unseen_call, &Instruction::op);
    if (call == program.code.end()) return;
    const auto& name = program.names[call->target];
    throw InputError{name.empty() ? "it calls a function through a pointer"
                                  : format("it calls {}, whose PTX is not at hand", name)};
}

bool uses_table_itself(const Program& program, const Plan& plan, const Instruction& instruction) {
    return plan.accesses.contains(program.index_of(instruction)) ||
           std::ranges::any_of(program.sources_of(instruction), [&](Operand source) {
               const auto variable = source.is_register() ? nowhere : program.constants[source.index].variable;
               const auto space = variable == nowhere ? Space::generic : program.variables[variable].space;
               return space == Space::global || space == Space::constant;
           });
}

// An instrumented kernel's frames are larger, so a recursion that fits the stack might no longer do so.
std::vector<bool> functions_with_table(const Program& program, const Plan& plan) {
    const auto count = program.functions.size();
    std::vector<bool> is_known(count);
    std::vector<bool> has_table(count);
    for (std::size_t known = 0; known < count;) {
        const auto before = known;
        for (auto function = to_dimension(count); function-- > 0;) {
            const auto code = code_of(program, function);
            const auto is_open = [&](const Instruction& each) { return each.op == Op::call && !is_known[each.target]; };
            if (is_known[function] || std::ranges::any_of(code, is_open)) continue;
            has_table[function] =
                function == 0 || std::ranges::any_of(code, [&](const Instruction& each) {
                    return (each.op == Op::call && has_table[each.target]) || uses_table_itself(program, plan, each);
                });
            is_known[function] = true;
            ++known;
        }
        if (known == before) throw InputError{"a function calls itself"};
    }
    return has_table;
}

std::string first_lines(std::string_view module, std::optional<PtxVersion> newest, bool& is_optimised) {
    const auto own = ptx_version(module).value_or(PtxVersion{});
    const auto [major, minor] = std::min(own, newest.value_or(own));
    auto ptx = format(".version {}.{}\n.target ", major, minor);
    PtxTokens tokens{module};
    tokens.skip_past_token(".target");
    ptx += tokens.next();
    while (tokens.accept(",")) {
        const auto word = tokens.next();
        is_optimised = is_optimised && word != "debug";
        if (word != "debug") ptx += format(", {}", word);
    }
    return ptx + "\n.address_size 64\n";
}

std::string declarations(const Outline& outline, const Program& program, std::string_view code) {
    std::string ptx;
    for (const auto& [name, declaration] : library_functions) {
        if (!outline.functions.contains(name) && contains_any(code, {name}))
            ptx += format(".extern .func {};\n", declaration);
    }
    for (const auto& variable : program.variables) {
        if (variable.space == Space::shared && variable.size)
            ptx += format(".shared .align {} .b8 {}[{}];\n", variable.alignment, variable.symbol, *variable.size);
    }
    for (const auto& [name, variable] : outline.variables) {
        const auto& [space, declared] = variable;
        if (space == Space::shared && !declared.size && contains_any(code, {name}))
            ptx += format(".extern .shared .align {} .b8 {}[];\n", declared.alignment, name);
    }
    return ptx + check_variables() + report_variables();
}

}  // namespace

InstrumentedKernel instrument(const Outline& outline, const std::string& symbol, const InstrumentLimits& limits) {
    const auto listing = list_kernel(outline, symbol);
    if (!listing) throw InputError{"it has no PTX"};
    const auto& program = listing->program;
    refuse_unseen_calls(program);
    InstrumentedKernel instrumented{.plan = plan_checks(*listing),
                                    .compilation = compilation_for(limits.ptxas_options, program)};
    instrumented.sets_registers =
        std::ranges::any_of(program.code, [](const Instruction& each) { return each.row->name == "setmaxnreg"; });
    const Rewriting rewriting{outline, *listing, instrumented.plan, functions_with_table(program, instrumented.plan)};

    std::string heads;
    std::string bodies;
    for (std::uint32_t function = 1; function < program.functions.size(); ++function) {
        const auto head = ".func " + head_text(rewriting, function);
        heads += head + ";\n";
        bodies += head + body_text(rewriting, function);
    }
    auto head = ".visible .entry " + head_text(rewriting, 0);
    if (limits.registers && !instrumented.sets_registers && !contains_any(head, {".maxnreg"}))
        head += format("\n.maxnreg {}\n", *limits.registers);
    bodies += head + body_text(rewriting, 0);
    instrumented.ptx = first_lines(outline.text, limits.version, instrumented.compilation.is_optimised) +
                       declarations(outline, program, bodies) + heads + bodies;
    return instrumented;
}

}  // namespace launchcheck::ptx
