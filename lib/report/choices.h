#pragma once

// The settings that take one of a few words, on the command line and in variables.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/input_error.h"
#include "model/text.h"

namespace launchcheck {

enum class Format : std::uint8_t { text, json, sarif, junit, github };
enum class FailOn : std::uint8_t { error, warning, never };
enum class OnError : std::uint8_t { carry_on, abort, trap };
enum class Faults : std::uint8_t { suspects, mark, dump };
enum class DryRuns : std::uint8_t { off, sampled, all };
enum class CuptiUse : std::uint8_t { automatic, on, off };

// Each in the order of its enumerators.
constexpr auto words_for(Format /*type*/) { return std::array{"text", "json", "sarif", "junit", "github"}; }
constexpr auto words_for(FailOn /*type*/) { return std::array{"error", "warning", "never"}; }
constexpr auto words_for(OnError /*type*/) { return std::array{"continue", "abort", "trap"}; }
constexpr auto words_for(Faults /*type*/) { return std::array{"suspects", "mark", "dump"}; }
constexpr auto words_for(DryRuns /*type*/) { return std::array{"off", "sampled", "all"}; }
constexpr auto words_for(CuptiUse /*type*/) { return std::array{"auto", "on", "off"}; }

template <class Choice>
std::string choices() {
    const auto words = words_for(Choice{});
    return joined({words.begin(), words.end()}, "|");
}

// Throws an InputError that names `setting`.
template <class Choice>
Choice parse_choice(std::string_view setting, std::string_view word) {
    const auto words = words_for(Choice{});
    const auto found = std::find(words.begin(), words.end(), word);
    if (found == words.end()) throw InputError{text("{} takes {}, not '{}'", setting, choices<Choice>(), word)};
    return static_cast<Choice>(found - words.begin());
}

// For a variable that stands for a flag.
inline bool parse_switch(std::string_view setting, std::string_view word) {
    constexpr std::array words{"0", "1", "false", "true", "no", "yes", "off", "on"};
    const auto* found = std::find(words.begin(), words.end(), lower_case(word));
    if (found == words.end()) throw InputError{text("{} takes 1 or 0, not '{}'", setting, word)};
    return (found - words.begin()) % 2 == 1;
}

}  // namespace launchcheck
