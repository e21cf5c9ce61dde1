#include "code/outline.h"

#include <algorithm>

#include "binary/ptx.h"
#include "model/input_error.h"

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
