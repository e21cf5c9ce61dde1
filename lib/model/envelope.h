#pragma once

#include <compare>
#include <cstdint>

#include "model/dim3.h"

namespace launchcheck {

// What one kernel may be launched with on one device, worked out once so that a launch needs only a few comparisons.
struct Envelope {
    Dim3 min_block;  // The same as max_block for a kernel that requires its block.
    Dim3 max_block;
    Dim3 max_grid;
    std::uint32_t max_threads = 0;
    std::uint32_t max_shared = 0;
    bool has_clusters = false;  // The kernel declares or needs one.

    auto operator<=>(const Envelope&) const = default;
};

}  // namespace launchcheck
