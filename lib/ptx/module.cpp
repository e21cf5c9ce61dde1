#include "ptx/module.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <string>

#include "model/input.h"
#include "model/text.h"
#include "ptx/tokens.h"

namespace launchcheck::ptx {
namespace {

// From after a "{" to after its "}". Most of a module is skipped in this way, so it makes no tokens.
void skip_block(PtxTokens& tokens) {
    for (int depth = 1; depth > 0;) {
        const auto rest = tokens.rest();
        tokens.skip(std::ranges::find_if(
                        rest, [](char each) { return each == '{' || each == '}' || each == '/' || each == '"'; }) -
                    rest.begin());
        const auto token = tokens.next();
        if (token.empty()) throw InputError{"damaged PTX: a block has no end"};
        depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    }
}

void read_function(PtxTokens& tokens, Outline& outline) {
    const auto start = tokens.rest();
    if (tokens.accept("(")) tokens.skip_past_token(")");
    const auto name = tokens.next();
    for (auto token = tokens.next(); !token.empty() && token != ";"; token = tokens.next()) {
        if (token == ".pragma") tokens.skip_past(";");
        if (token != "{") continue;
        skip_block(tokens);
        outline.functions[name] = start.substr(0, start.size() - tokens.rest().size());
        return;
    }
}

}  // namespace

std::vector<Declaration> read_declarations(PtxTokens& tokens, bool only_one) {
    std::uint64_t element = 1;
    std::uint64_t alignment = 1;
    Type type;
    auto word = tokens.next();
    for (; word.starts_with('.'); word = tokens.next()) {
        if (word.ends_with(".align")) alignment = number_in(tokens.next()).value_or(1);
        if (word == ".attribute") tokens.skip_past_token(")");
        if (word == ".v2" || word == ".v4") element *= word == ".v2" ? 2 : 4;
        if (const auto named = type_named(word.substr(1)); named.bits != 0) type = named;
    }
    element *= std::max(type.bits / 8, 1);
    std::vector<Declaration> declarations;
    for (;; word = tokens.next()) {
        auto& added = declarations.emplace_back(Declaration{word, element, {}, std::max(alignment, element), type});
        if (tokens.accept("<")) {
            added.range = number_in(tokens.next()).value_or(0);
            tokens.accept(">");
        }
        while (tokens.accept("[")) {
            const auto length = tokens.accept("]") ? std::nullopt : number_in(tokens.next());
            added.size = length && added.size ? std::optional{saturating_product(*added.size, *length)} : std::nullopt;
            tokens.accept("]");
        }
        if (only_one || !tokens.accept(",")) return declarations;
    }
}

Outline outline_of(std::string_view ptx) {
    Outline outline{.target = ptx_target(ptx), .text = ptx};
    PtxTokens tokens{ptx};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token == "{") skip_block(tokens);
        if (token == ".entry" || token == ".func") read_function(tokens, outline);
        if (token == ".shared" || token == ".global" || token == ".const") {
            const auto space = token == ".shared"   ? Space::shared
                               : token == ".global" ? Space::global
                                                    : Space::constant;
            for (const auto& declared : read_declarations(tokens)) outline.variables[declared.name] = {space, declared};
        }
        if (token != ".file") continue;
        const auto index = number_in(tokens.next());
        const auto name = tokens.next();
        if (index && name.size() >= 2) outline.files[to_dimension(*index)] = name.substr(1, name.size() - 2);
    }
    return outline;
}

}  // namespace launchcheck::ptx

namespace launchcheck {
namespace {

std::uint32_t read_count(PtxTokens& tokens) {
    const auto token = tokens.next();
    const auto value = ptx::number_in(token).value_or(0);
    if (value == 0 || value != to_dimension(value))
        throw InputError{format("damaged PTX: '{}' stands where a size should", token.substr(0, 40))};
    return to_dimension(value);
}

Dim3 read_size(PtxTokens& tokens) {
    Dim3 size;
    for (const auto axis : axes) {
        size[axis] = read_count(tokens);
        if (!tokens.accept(",")) break;
    }
    return size;
}

// From after ".param". An alignment before the type is the parameter's, and one after it is that of what it points to.
void read_parameter(PtxTokens& tokens, std::vector<Parameter>& parameters) {
    std::uint64_t alignment = 1;
    std::uint64_t size = 0;
    auto word = tokens.next();
    for (; word.starts_with('.'); word = tokens.next()) {
        if (word.ends_with(".align")) {
            const auto stated = read_count(tokens);
            if (size == 0) alignment = stated;
        }
        if (size == 0) size = ptx::type_named(word.substr(1, word.find('.', 1) - 1)).bits / 8;
    }
    alignment = std::max(alignment, size);
    if (tokens.accept("[")) size *= read_count(tokens);
    if (std::max(alignment, size) > UINT16_MAX)
        throw InputError{format("damaged PTX: a parameter of {}", counted(size, "byte"))};
    parameters.push_back({to_dimension(round_up(parameter_bytes(parameters), alignment)), to_dimension(size)});
}

// From after ".entry" to the body. Nothing, for a kernel that is only declared.
std::optional<Kernel> read_entry(PtxTokens& tokens) {
    Kernel kernel{.symbol = std::string{tokens.next()}, .image_read = true};
    kernel.parameters.emplace();
    for (auto token = tokens.next(); token != "{"; token = tokens.next()) {
        if (token.empty()) throw InputError{format("damaged PTX: kernel {} has no body", kernel.symbol)};
        if (token == ";") return std::nullopt;
        if (token == ".param") read_parameter(tokens, *kernel.parameters);
        if (token == ".pragma") tokens.skip_past(";");
        if (token == ".maxntid") kernel.launch_bounds = to_dimension(read_size(tokens).volume());
        if (token == ".reqntid") kernel.required_block = read_size(tokens);
        if (token == ".reqnctapercluster") kernel.required_cluster = read_size(tokens);
        if (token == ".maxclusterrank") kernel.max_cluster_blocks = read_count(tokens);
        if (token == ".explicitcluster") kernel.needs_cluster = true;
        if (token == ".blocksareclusters") kernel.grid_counts_clusters = true;
    }
    return kernel;
}

// Takes away the functions that nothing calls, until only cycles and their callees are left.
bool has_call_cycle(const ptx::Program& program) {
    std::vector<std::size_t> callers(program.functions.size());
    const auto each_callee = [&](std::size_t function, const auto& visit) {
        for (auto i = program.functions[function].first; i < program.functions[function].end; ++i) {
            if (program.code[i].op == ptx::Op::call) visit(program.code[i].target);
        }
    };
    for (std::size_t i = 0; i < callers.size(); ++i) each_callee(i, [&](std::size_t callee) { ++callers[callee]; });
    std::vector<std::size_t> taken;
    for (std::size_t i = 0; i < callers.size(); ++i) {
        if (callers[i] == 0) taken.push_back(i);
    }
    for (std::size_t i = 0; i < taken.size(); ++i) {
        each_callee(taken[i], [&](std::size_t callee) {
            if (--callers[callee] == 0) taken.push_back(callee);
        });
    }
    return taken.size() < callers.size();
}

}  // namespace

std::optional<Target> ptx_target(std::string_view ptx) {
    PtxTokens tokens{ptx};
    if (!tokens.accept(".version") || tokens.next().empty() || !tokens.accept(".target")) return std::nullopt;
    const auto name = tokens.next();
    std::uint32_t number = 0;
    std::from_chars(name.begin() + (name.find('_') + 1), name.end(), number);
    if (number == 0) return std::nullopt;
    const auto reach = name.ends_with('a')   ? Target::Reach::architecture
                       : name.ends_with('f') ? Target::Reach::family
                                             : Target::Reach::usual;
    return Target{ComputeCapability::from_number(number), reach, Target::Form::ptx};
}

std::optional<PtxVersion> ptx_version(std::string_view ptx) {
    PtxTokens tokens{ptx};
    return tokens.accept(".version") ? parse_ptx_version(tokens.next()) : std::nullopt;
}

std::vector<Kernel> ptx_kernels(std::string_view ptx) {
    std::vector<Kernel> kernels;
    PtxTokens tokens{ptx};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token != ".entry") continue;
        if (auto kernel = read_entry(tokens)) kernels.push_back(std::move(*kernel));
    }
    return kernels;
}

TraitsBySymbol ptx_traits(std::string_view ptx) {
    TraitsBySymbol all;
    PtxTokens tokens{ptx};
    std::set<std::string_view> dynamic_arrays;
    CodeTraits* traits = nullptr;  // Those of the kernel that the tokens are in.
    int depth = 0;
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token == ".entry") traits = &all[std::string{tokens.next()}];
        if (token == "{") ++depth;
        if (token == ".func" || (token == "}" && --depth == 0)) traits = nullptr;
        if (token == ".extern" && tokens.accept(".shared")) {
            for (auto word = tokens.next(); !word.empty() && word != ";"; word = tokens.next()) {
                if (tokens.accept("[")) dynamic_arrays.insert(word);
            }
        }
        if (!traits) continue;
        if (token == "trap") traits->traps = true;
        if (token == "__assertfail") traits->asserts = true;
        if (token == "griddepcontrol.launch_dependents") traits->starts_dependents = true;
        if (dynamic_arrays.contains(token)) traits->uses_dynamic_shared = true;
    }
    return all;
}

FlowTraits flow_traits(const ptx::Program& program) {
    using namespace ptx;
    FlowTraits traits{.recurses = has_call_cycle(program)};
    for (const auto& block : program.blocks) {
        for (const auto& each : program.code_of(block)) {
            const bool reads = each.op == Op::load || each.op == Op::atomic;
            const bool is_global = each.space == Space::global || each.space == Space::generic;
            if (block.loop != nowhere && reads && is_global && each.is_atomic_or_volatile && !each.is_data)
                traits.polls = true;
            if (each.op == Op::mbarrier_expect) traits.awaits_bytes = true;
        }
    }
    return traits;
}

}  // namespace launchcheck
