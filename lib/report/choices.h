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

enum class Format : std::uint8_t { text, json };
enum class FailOn : std::uint8_t { error, warning, never };
enum class OnError : std::uint8_t { carry_on, abort, trap };
enum class Faults : std::uint8_t { suspects, mark, dump };
enum class DryRuns : std::uint8_t { off, sampled, all };
enum class CuptiUse : std::uint8_t { automatic, on, off };

// Each in the order of its enumerators.
constexpr auto words_for(Format /*type*/) { return std::array{"text", "json"}; }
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

// The variables through which `launchcheck run` configures the preloaded library.
namespace variable {
inline constexpr const char* on_error = "LAUNCHCHECK_ON_ERROR";
inline constexpr const char* fail_on = "LAUNCHCHECK_FAIL_ON";
inline constexpr const char* format = "LAUNCHCHECK_FORMAT";
inline constexpr const char* output = "LAUNCHCHECK_OUTPUT";
inline constexpr const char* faults = "LAUNCHCHECK_FAULTS";
inline constexpr const char* dry_run = "LAUNCHCHECK_DRY_RUN";
inline constexpr const char* cupti = "LAUNCHCHECK_CUPTI";
inline constexpr const char* cupti_path = "LAUNCHCHECK_CUPTI_PATH";
inline constexpr const char* records = "LAUNCHCHECK_INTERNAL_RECORDS";
}  // namespace variable

}  // namespace launchcheck
