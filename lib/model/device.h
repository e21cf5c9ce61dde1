#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "model/launch.h"

namespace launchcheck {

inline constexpr std::uint32_t warp_size = 32;

struct ComputeCapability {
    std::uint32_t major = 0;
    std::uint32_t minor = 0;

    // From the number in an architecture's name: 86 for sm_86, 120 for sm_120.
    static constexpr ComputeCapability from_number(std::uint32_t number) { return {number / 10, number % 10}; }

    auto operator<=>(const ComputeCapability&) const = default;
};

// A GPU's limits on launching. Memory is in bytes.
struct Device {
    std::string name;          // Empty for a bare architecture.
    std::optional<int> index;  // For a GPU of this machine.
    ComputeCapability compute_capability;
    std::optional<std::uint32_t> multiprocessors;

    std::uint32_t max_threads_per_block = 0;
    Dim3 max_block;
    Dim3 max_grid;
    std::uint32_t max_threads_per_sm = 0;
    std::uint32_t max_blocks_per_sm = 0;

    std::uint32_t registers_per_sm = 0;
    std::optional<std::uint32_t> registers_per_block;
    std::optional<std::uint32_t> registers_per_thread;

    std::uint32_t shared_per_block = 0;
    std::uint32_t shared_per_block_opt_in = 0;
    std::uint32_t shared_per_sm = 0;
    std::uint32_t reserved_shared_per_block = 0;

    bool cooperative_launch = false;
    bool cluster_launch = false;
    std::optional<std::uint32_t> non_portable_cluster_blocks;  // Where a probe found it.
};

}  // namespace launchcheck
