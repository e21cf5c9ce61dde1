// Runs the rules over some blocks of one launch. snapshot.h is the way in from outside, which also checks the fixes.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dryrun/engine/memory.h"
#include "model/catalogue.h"
#include "model/coverage.h"
#include "model/witness.h"

namespace launchcheck::ptx {

struct Mistake {
    struct MissingBlocks {
        Axis axis{};
        std::uint32_t count = 0;
    };

    Witness witness;
    Finding finding;                                 // Its fix has no launch yet.
    std::optional<MissingBlocks> missing;            // With grid-too-small.
    std::vector<std::optional<Frame>> unused_reads;  // With a read of padding, the lines of all such reads.

    bool breaks(const RuleName& rule) const { return finding.rule == rule.id; }
    bool is_out_of_bounds() const {
        return witness.is_overrun() || breaks(rule::index_overflow) || breaks(rule::shared_block_index);
    }
};

struct DryRun {
    std::vector<Mistake> mistakes;  // At most one for each rule, and none that another may have caused.
    std::optional<Gap> gap;
    std::optional<Gap> race_gap;  // What hides only races.
    Footprint footprint;
    bool needed_values = false;  // So the result may depend on what the kernel stores, and not on its addresses alone.
    bool is_idle = false;        // Every thread that was run ended with no store.
    std::uint64_t blocks = 0;    // That were run.
    std::uint64_t steps = 0;
    std::uint64_t thread_instructions = 0;  // That were really run.
};

// Runs a few whole blocks of a launch, or with data as many as the steps allow. Making sure of a witness may take more
// than `most_steps`.
DryRun dry_run(const Scene& scene, std::uint64_t most_steps);

// Looks only for a use of these bytes of one buffer, which nothing had written before the launch.
DryRun find_use(const Scene& scene, const Unwritten& unwritten, std::uint64_t most_steps);

}  // namespace launchcheck::ptx
