#pragma once

// Launches with a driver's verdict on each, one JSON object a line.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/launch.h"

namespace launchcheck::testing {

struct Row {
    std::string api;  // A function of the driver, or "capture" for cuLaunchKernelEx during a stream capture.
    std::string kernel;
    Launch launch;
    std::optional<int> opt_in;
    bool non_portable_cluster = false;

    int opt_in_result = 0;
    std::optional<std::uint32_t> blocks_per_sm;
    std::optional<std::uint32_t> max_active_clusters;
    int result = 0;
    std::optional<int> instantiate;

    int final_result() const { return instantiate.value_or(result); }
};

std::vector<Row> parse_rows(const std::string& lines);
std::string print_rows(const std::vector<Row>& rows);

// Launches near the limits of an H100, with no verdicts yet. None is large enough to run for long.
std::vector<Row> random_rows(const std::vector<std::string>& kernels, std::size_t count, unsigned seed);

}  // namespace launchcheck::testing
