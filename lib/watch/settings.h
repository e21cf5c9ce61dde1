#pragma once

#include <string>

#include "report/choices.h"

namespace launchcheck {

struct Settings {
    OnError on_error = OnError::carry_on;
    Faults faults = Faults::suspects;
    DryRuns dry_runs = DryRuns::sampled;
    CuptiUse cupti = CuptiUse::automatic;
    std::string cupti_path;

    // Under `launchcheck run` a process only keeps a record in this folder, and the rest is for `run` to do.
    std::string records;
    FailOn fail_on = FailOn::never;
    Format format = Format::text;
    std::string output;

    // A value that makes no sense gets a line on stderr and its default: the program has to run all the same.
    static Settings from_environment();
};

}  // namespace launchcheck
