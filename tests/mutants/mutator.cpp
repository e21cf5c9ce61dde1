#include "mutants/mutator.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <ranges>

#include "model/text.h"
#include "ptx/tokens.h"

namespace launchcheck::testing {
namespace {

using Words = std::vector<std::string_view>;

const Words numbers = split(
    "0 1 -1 2 3 -12 16 31 32 33 63 64 65 255 1023 1024 65535 16777216 0xfeffffff 2147483647 -2147483648 4294967295 "
    "9223372036854775807 -9223372036854775808",
    ' ');
const Words specials = split("_ %tid.x %ctaid.y %ntid.x %laneid %cluster_ctarank %clock %dynamic_smem_size", ' ');

bool is_number(std::string_view token) { return std::isdigit(token[0]) != 0; }
bool is_register(std::string_view token) { return token[0] == '%'; }
bool is_label(std::string_view token) { return token[0] == '$'; }
bool is_opcode(std::string_view token) { return std::islower(token[0]) != 0 && contains_any(token, {"."}); }

Words tokens_in(std::string_view code, bool (*fits)(std::string_view)) {
    Words found;
    PtxTokens tokens{code};
    for (auto token = tokens.next(); !token.empty(); token = tokens.next()) {
        if (fits(token)) found.push_back(token);
    }
    return found;
}

// Without comments and the lines for a debugger, which would take up most of the changes.
Words lines_of(std::string_view function) {
    auto lines = split(function, '\n');
    std::erase_if(lines, [](std::string_view line) {
        line = trimmed(line);
        return line.empty() || line.starts_with("//") || line.starts_with("$L__tmp");
    });
    return lines;
}

void add_once(Words& words, std::string_view word) {
    const auto place = std::ranges::lower_bound(words, word);
    if (place == words.end() || *place != word) words.insert(place, word);
}

}  // namespace

// One statement stands for all with its opcode, so that rare instructions are drawn as often as common ones.
void Mutator::learn(std::string_view function) {
    for (const auto line : lines_of(function)) {
        const auto opcodes = tokens_in(line, is_opcode);
        if (opcodes.empty() || !line.ends_with(';') || std::ranges::binary_search(opcodes_, opcodes[0])) continue;
        statements_.push_back(line);
        add_once(opcodes_, opcodes[0]);
        for (const auto modifier : split(opcodes[0], '.')) add_once(modifiers_, modifier);
    }
}

std::string Mutator::mutant_of(std::string_view function, std::mt19937_64& random) const {
    const auto any_of = [&](const Words& words) {
        return words.empty() ? std::string_view{"0"} : words[random() % words.size()];
    };
    const auto swap_one = [&](std::string& line, const Words& parts, std::string_view with) {
        if (parts.empty()) return;
        const auto part = any_of(parts);
        line.replace(part.data() - line.data(), part.size(), with);
    };
    const auto registers = tokens_in(function, is_register);
    const auto labels = tokens_in(function, is_label);
    const auto original = lines_of(function);
    std::vector<std::string> lines{original.begin(), original.end()};
    // The first line has the name, and the last the closing brace.
    const auto any_line = [&]() -> std::string& {
        auto index = 1 + random() % (lines.size() - 2);
        return lines[index + (trimmed(lines[index]).starts_with(".loc") ? 1 : 0)];
    };
    const auto foreign_statement = [&] {
        const auto source = any_of(statements_);
        std::string statement{source};
        const auto own = tokens_in(source, is_register);
        for (const auto each : std::views::reverse(own))
            statement.replace(each.data() - source.data(), each.size(), any_of(registers));
        return statement;
    };
    constexpr std::string_view taints = "{}[]();,:%@!-+|.0 r";
    using Change = std::function<void(std::string&)>;
    const auto changes = std::to_array<Change>({
        [&](auto& line) { line.clear(); },
        [&](auto& line) { line += "\n" + any_line(); },
        [&](auto& line) { std::swap(line, any_line()); },
        [&](auto& line) { swap_one(line, tokens_in(line, is_number), any_of(numbers)); },
        [&](auto& line) { swap_one(line, tokens_in(line, is_register), any_of(numbers)); },
        [&](auto& line) { swap_one(line, tokens_in(line, is_register), any_of(registers)); },
        [&](auto& line) { swap_one(line, tokens_in(line, is_register), any_of(specials)); },
        [&](auto& line) { swap_one(line, tokens_in(line, is_opcode), any_of(opcodes_)); },
        [&](auto& line) { swap_one(line, tokens_in(line, is_label), any_of(labels)); },
        [&](auto& line) {
            for (const auto opcode : tokens_in(line, is_opcode))
                return swap_one(line, split(opcode, '.'), any_of(modifiers_));
        },
        [&](auto& line) { line = replaced(line, "]", format("+{}]", any_of(numbers))); },
        [&](auto& line) { line = format("@{} {}", any_of(registers), line); },
        [&](auto& line) { line += format("\n@{} bra {};", any_of(registers), any_of(labels)); },
        [&](auto& line) {
            const auto label = format("$mutant{}", random() % 1000);
            line += format("\n{}:", label);
            any_line() += format("\n{}bra {};", random() % 2 == 0 ? "" : "@%p1 ", label);
        },
        [&](auto& line) { line += "\n" + foreign_statement(); },
        [&](auto& line) { line = line.substr(0, line.find_last_of(", \t")) + ";"; },
        [&](auto& line) { line.insert(random() % (line.size() + 1), 1, taints[random() % taints.size()]); },
    });
    for (auto count = std::array{1, 1, 2, 4, 8}.at(random() % 5); count > 0 && lines.size() > 2; --count)
        changes.at(random() % changes.size())(any_line());
    return joined(lines, "\n");
}

}  // namespace launchcheck::testing
