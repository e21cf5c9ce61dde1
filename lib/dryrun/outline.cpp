#include "dryrun/outline.h"

#include <algorithm>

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
    auto word = tokens.next();
    for (; word.starts_with('.'); word = tokens.next()) {
        if (word.ends_with(".align")) tokens.next();
        if (word == ".v2" || word == ".v4") element *= word == ".v2" ? 2 : 4;
        if (word == ".f16x2") element *= 4;
        if (const auto type = type_named(word.substr(1)); type.bits >= 8) element *= type.bits / 8;
    }
    std::vector<Declaration> declarations;
    for (;; word = tokens.next()) {
        auto& added = declarations.emplace_back(Declaration{word, element, tokens.accept("<")});
        if (added.is_range) tokens.skip_past_token(">");
        while (tokens.accept("[")) {
            const auto length = tokens.accept("]") ? std::nullopt : number_in(tokens.next());
            added.size = length && added.size ? std::optional{saturating_product(*added.size, *length)} : std::nullopt;
            tokens.accept("]");
        }
        if (only_one || !tokens.accept(",")) return declarations;
    }
}

Outline outline_of(std::string_view ptx) {
    Outline outline;
    PtxTokens tokens{ptx};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (token == "{") skip_block(tokens);
        if (token == ".entry" || token == ".func") read_function(tokens, outline);
        if (token == ".shared") {
            for (const auto& declared : read_declarations(tokens)) outline.shared[declared.name] = declared.size;
        }
        if (token != ".file") continue;
        const auto index = number_in(tokens.next());
        const auto name = tokens.next();
        if (index && name.size() >= 2) outline.files[to_dimension(*index)] = name.substr(1, name.size() - 2);
    }
    return outline;
}

}  // namespace launchcheck::ptx
