#pragma once

#include <cstdint>
#include <optional>

#include "model/device.h"

namespace launchcheck {

inline constexpr std::uint32_t portable_cluster_blocks = 8;

// How an architecture hands out its resources. No device attribute tells this.
struct Architecture {
    ComputeCapability since;
    bool registers_by_block;            // Whether register_unit applies to a whole block, or to each warp.
    std::uint32_t register_unit;        // Registers come in multiples of this.
    std::uint32_t warp_unit;            // A block's warps count in multiples of this against its register limit.
    std::uint32_t register_partitions;  // A warp's registers all lie in one of so many equal parts of the SM's.
    std::uint32_t shared_unit;
    std::optional<std::uint32_t> barriers_per_sm;  // Absent where they do not limit occupancy.
    std::optional<std::uint32_t> non_portable_cluster_blocks;
};

// A GPU newer than the table is taken to allocate as the newest one does.
const Architecture& architecture_of(const Device& device);

inline std::optional<std::uint32_t> non_portable_cluster_blocks(const Device& device) {
    const auto& probed = device.non_portable_cluster_blocks;
    return probed ? probed : architecture_of(device).non_portable_cluster_blocks;
}

}  // namespace launchcheck
