#include "ptx/module.h"

#include <charconv>

#include "model/input.h"
#include "model/text.h"
#include "ptx/control_flow.h"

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

void read_function(PtxTokens& tokens, Outline& outline, bool is_kernel) {
    const auto start = tokens.rest();
    if (tokens.accept("(")) tokens.skip_past_token(")");
    const auto name = tokens.next();
    for (auto token = tokens.next(); token != "{"; token = tokens.next()) {
        if (token.empty()) throw InputError{format("damaged PTX: {} has no body", name)};
        if (token == ";") return;  // The function is only declared.
        if (token == ".pragma") tokens.skip_past(";");
    }
    skip_block(tokens);
    outline.functions[name] = start.substr(0, start.size() - tokens.rest().size());
    if (is_kernel) outline.kernels.push_back(name);
    if (is_kernel) outline.sorted_kernels.insert(name);
}

std::uint32_t read_count(PtxTokens& tokens) {
    const auto token = tokens.next();
    const auto value = number_in(token).value_or(0);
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
        if (size == 0) size = type_named(word.substr(1, word.find('.', 1) - 1)).bits / 8;
    }
    alignment = std::max(alignment, size);
    if (tokens.accept("[")) size *= read_count(tokens);
    if (std::max(alignment, size) > UINT16_MAX)
        throw InputError{format("damaged PTX: a parameter of {}", counted(size, "byte"))};
    parameters.push_back({to_dimension(round_up(parameter_bytes(parameters), alignment)), to_dimension(size)});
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
        // MLIR reaches dynamic shared memory through an array of no length, which LLVM prints as one byte.
        if (added.name.starts_with("__dynamic_shmem__")) added.size.reset();
        if (only_one || !tokens.accept(",")) return declarations;
    }
}

Outline outline_of(std::string_view ptx) {
    Outline outline{.target = ptx_target(ptx), .version = ptx_version(ptx), .text = ptx};
    PtxTokens tokens{ptx};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token == "{") skip_block(tokens);
        if (token == ".entry" || token == ".func") read_function(tokens, outline, token == ".entry");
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

Kernel declared_kernel(const Outline& outline, std::string_view symbol) {
    Kernel kernel{.symbol = std::string{symbol}, .image_read = true};
    kernel.parameters.emplace();
    PtxTokens tokens{outline.functions.at(symbol)};
    for (auto token = tokens.next(); !token.empty() && token != "{"; token = tokens.next()) {
        if (token == ".param") read_parameter(tokens, *kernel.parameters);
        if (token == ".maxntid") kernel.launch_bounds = to_dimension(read_size(tokens).volume());
        if (token == ".reqntid") kernel.required_block = read_size(tokens);
        if (token == ".reqnctapercluster") kernel.required_cluster = read_size(tokens);
        if (token == ".maxclusterrank") kernel.max_cluster_blocks = read_count(tokens);
        if (token == ".explicitcluster") kernel.needs_cluster = true;
        if (token == ".blocksareclusters") kernel.grid_counts_clusters = true;
    }
    return kernel;
}

CodeTraits traits_of(const Outline& outline, std::string_view symbol) {
    CodeTraits traits;
    PtxTokens tokens{outline.functions.at(symbol)};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token == "trap") traits.traps = true;
        if (token == "__assertfail") traits.asserts = true;
        if (token == "griddepcontrol.launch_dependents") traits.starts_dependents = true;
        if (token == "griddepcontrol.wait" || token.starts_with("call")) traits.may_await_predecessor = true;
        const auto variable = outline.variables.find(token);
        if (variable == outline.variables.end()) continue;
        const auto& [space, declared] = variable->second;
        if (space == Space::shared && !declared.size) traits.uses_dynamic_shared = true;
    }
    return traits;
}

}  // namespace launchcheck::ptx

namespace launchcheck {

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

FlowTraits flow_traits(const ptx::Program& program) {
    using namespace ptx;
    FlowTraits traits{.recurses = !callers_first(program)};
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
