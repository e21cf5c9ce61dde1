#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/device.h"
#include "report/destination.h"
#include "report/formats.h"
#include "report/gate.h"
#include "report/suppressions.h"

namespace launchcheck {

struct Settings {
    OnError on_error = OnError::carry_on;
    Faults faults = Faults::suspects;
    DryRuns dry_runs = DryRuns::sampled;
    CuptiUse cupti = CuptiUse::automatic;
    std::string cupti_path;
    bool stats = false;
    std::vector<Device> also_on;
    SourceRoot root;
    std::optional<Suppressions> suppressions;

    std::string records;  // The folder for this process's record, if it keeps one.
    std::string run;      // Under `launchcheck run`, the stem of that one's record. All the rest is then for it to do.
    Gate gate{FailOn::never};
    Destination output;
    bool quiet = false;

    // A value that makes no sense gets a line on stderr and its default: the program has to run all the same.
    static Settings from_environment();
};

}  // namespace launchcheck
