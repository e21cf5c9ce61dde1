#pragma once

// The settings that take one of a few words, on the command line and in variables.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/input_error.h"
#include "model/names.h"
#include "model/text.h"
#include "results/gate.h"

namespace launchcheck {

enum class OnError : std::uint8_t { carry_on, abort, trap };
enum class Faults : std::uint8_t { suspects, mark, dump };
enum class DryRuns : std::uint8_t { off, sampled, all };
enum class CuptiUse : std::uint8_t { automatic, on, off };

// Each in the order of its enumerators.
constexpr auto names_for(FailOn /*type*/) { return std::array{"error", "warning", "never"}; }
constexpr auto names_for(OnError /*type*/) { return std::array{"continue", "abort", "trap"}; }
constexpr auto names_for(Faults /*type*/) { return std::array{"suspects", "mark", "dump"}; }
constexpr auto names_for(DryRuns /*type*/) { return std::array{"off", "sampled", "all"}; }
constexpr auto names_for(CuptiUse /*type*/) { return std::array{"auto", "on", "off"}; }

template <class Choice>
std::string choices() {
    const auto words = names_for(Choice{});
    return joined({words.begin(), words.end()}, "|");
}

// Throws an InputError that names `setting`.
template <class Choice>
Choice parse_choice(std::string_view setting, std::string_view word) {
    if (const auto choice = value_named<Choice>(word)) return *choice;
    throw InputError{text("{} takes {}, not '{}'", setting, choices<Choice>(), word)};
}

// For a variable that stands for a flag.
inline std::optional<bool> switch_named(std::string_view word) {
    constexpr std::array words{"0", "1", "false", "true", "no", "yes", "off", "on"};
    const auto* found = std::find(words.begin(), words.end(), lower_case(word));
    return found == words.end() ? std::nullopt : std::optional{(found - words.begin()) % 2 == 1};
}

inline bool parse_switch(std::string_view setting, std::string_view word) {
    if (const auto is_on = switch_named(word)) return *is_on;
    throw InputError{text("{} takes 1 or 0, or on or off, not '{}'", setting, word)};
}

}  // namespace launchcheck
