#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dryrun/engine/areas.h"
#include "model/coverage.h"
#include "model/witness.h"

namespace launchcheck::ptx {

struct DryRun {
    std::vector<Witness> witnesses;  // At most one for each rule, and none that another may have caused.
    std::optional<Gap> gap;
    std::optional<Gap> race_gap;  // What hides only races.
    Footprint footprint;
    bool is_idle = false;  // Every thread that was run ended with no store.
    std::uint64_t steps = 0;
    std::uint64_t thread_instructions = 0;  // That were really run.
};

// Runs a few whole blocks of a launch. Making sure of a witness may take more than `most_steps`.
DryRun dry_run(const Scene& scene, std::uint64_t most_steps);

// Looks only for a use of these bytes of one buffer, which nothing had written before the launch.
DryRun find_use(const Scene& scene, std::span<const Extent> unwritten, std::uint64_t most_steps);

}  // namespace launchcheck::ptx
