#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/device.h"
#include "model/finding.h"
#include "model/occupancy.h"

namespace launchcheck {

struct Totals {
    std::uint64_t launches = 0;  // Attempts, whether they ran or not.
    std::uint64_t graph_nodes = 0;
    std::uint64_t graph_replays = 0;
    std::uint64_t refused = 0;
    std::uint64_t mispredicted = 0;
    std::uint64_t kernels_dry_run = 0;
    std::uint64_t kernels_without_ptx = 0;
    std::uint64_t dropped = 0;  // Findings that came after the report was full.
};

// How a watched program ended.
struct Ending {
    int number = 0;
    bool by_signal = false;
};

// What a launch would take of a device.
struct Usage {
    Device device;
    Occupancy occupancy;
    std::uint64_t shared_per_block = 0;
};

struct Report {
    Totals totals;
    std::vector<Finding> findings;
    std::vector<std::string> blind_spots;
    std::optional<Ending> ending;
    std::optional<Usage> usage;
};

}  // namespace launchcheck
