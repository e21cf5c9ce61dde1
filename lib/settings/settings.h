#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"
#include "model/input.h"
#include "model/names.h"
#include "model/text.h"
#include "results/gate.h"
#include "results/suppressions.h"
#include "settings/destination.h"

namespace launchcheck {

// The settings that take one of a few words, on the command line and in variables.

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
    throw InputError{format("{} takes {}, not '{}'", setting, choices<Choice>(), word)};
}

// For a variable that stands for a flag.
inline std::optional<bool> switch_named(std::string_view word) {
    constexpr std::array words{"0", "1", "false", "true", "no", "yes", "off", "on"};
    const auto* found = std::find(words.begin(), words.end(), lower_case(word));
    return found == words.end() ? std::nullopt : std::optional{(found - words.begin()) % 2 == 1};
}

inline bool parse_switch(std::string_view setting, std::string_view word) {
    if (const auto is_on = switch_named(word)) return *is_on;
    throw InputError{format("{} takes 1 or 0, or on or off, not '{}'", setting, word)};
}

// Set by `run` alone: the folder for its processes' records, and its own record.
inline constexpr const char* records_variable = "LAUNCHCHECK_INTERNAL_RECORDS";
inline constexpr const char* run_variable = "LAUNCHCHECK_INTERNAL_RUN";

// What the options of options.cpp say, for a command or for the preloaded library.
struct Settings {
    OnError on_error = OnError::carry_on;
    Faults faults = Faults::suspects;
    std::optional<std::chrono::seconds> hang_timeout;
    DryRuns dry_runs = DryRuns::sampled;
    bool gpu_checks = false;
    std::vector<std::string> own;  // Patterns for paths.
    CuptiUse cupti = CuptiUse::automatic;
    std::string cupti_path;
    bool stats = false;
    std::vector<Device> also_on;
    bool verbose = false;

    SourceRoot root;
    bool quotes_source = true;
    std::optional<Suppressions> suppressions;
    Gate gate;
    std::vector<const Format*> formats;
    std::vector<Destination> destinations{{}};
    std::string output_dir;
    bool quiet = false;

    // For the library.
    std::string records;  // The folder for this process's record, if it keeps one.
    std::string run;      // Under `launchcheck run`, the stem of that one's record. It is then the one to report.

    // Whether anything will use a kernel's PTX.
    bool needs_code() const { return dry_runs != DryRuns::off || gpu_checks; }

    bool needs_markers() const { return faults == Faults::mark || hang_timeout; }

    Backdrop backdrop() const;

    // A value that makes no sense gets a line on stderr and its default: the program has to run all the same.
    static Settings from_environment();
};

// The library's `verbose`, for before it has read its other settings.
bool environment_is_verbose();

}  // namespace launchcheck
