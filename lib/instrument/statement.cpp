#include "instrument/statement.h"

#include <algorithm>
#include <span>

#include "model/input.h"
#include "ptx/tokens.h"

namespace launchcheck::ptx {
namespace {

InputError damaged() { return InputError{"damaged PTX: an instruction lacks an operand"}; }

}  // namespace

StatementText::StatementText(std::string_view statement) {
    PtxTokens tokens{statement};
    if (tokens.accept("@")) {
        if (tokens.accept("!")) guard = "!";
        guard += tokens.next();
    }
    opcode = tokens.next();
    while (tokens.rest().starts_with("::")) {
        tokens.skip(2);
        opcode.append("::").append(tokens.next());
    }
    int depth = 0;
    for (auto token = tokens.next(); !token.empty() && token != ";"; token = tokens.next()) {
        const bool separates = token == "," && depth == 0;
        if (operands.empty() || separates) operands.emplace_back();
        if (!separates) operands.back().push_back(token);
        if (token == "{" || token == "[" || token == "(") ++depth;
        if (token == "}" || token == "]" || token == ")") --depth;
    }
    if (std::ranges::any_of(operands, [](const auto& each) { return each.empty(); })) throw damaged();
}

std::string_view StatementText::result(std::size_t index) const {
    for (const auto token : operands.empty() ? std::span<const std::string_view>{} : operands.front()) {
        if (token != "{" && token != "}" && token != "," && token != "|" && index-- == 0) return token;
    }
    throw damaged();
}

std::vector<std::string_view>& StatementText::address(std::size_t skipped) {
    for (auto& tokens : operands) {
        if (tokens.size() >= 3 && tokens.front() == "[" && skipped-- == 0) return tokens;
    }
    throw damaged();
}

std::string StatementText::operand(std::size_t index) const {
    if (index >= operands.size()) throw damaged();
    std::string result;
    for (const auto token : operands[index]) result += token;
    return result;
}

std::string StatementText::action() const {
    auto result = opcode;
    for (std::size_t i = 0; i < operands.size(); ++i) result += (i == 0 ? " " : ", ") + operand(i);
    return result + ";";
}

std::string opposite(std::string_view predicate) {
    return predicate.starts_with('!') ? std::string{predicate.substr(1)} : "!" + std::string{predicate};
}

}  // namespace launchcheck::ptx
