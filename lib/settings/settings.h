#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "model/device.h"
#include "results/suppressions.h"
#include "settings/choices.h"
#include "settings/destination.h"

namespace launchcheck {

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
