#pragma once

#include <cstdint>
#include <optional>

#include "model/device.h"
#include "model/facts.h"
#include "model/kernel.h"
#include "model/report.h"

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

// What a block counts against the device's registers per block, after rounding.
struct RegisterDemand {
    std::uint64_t warps = 0;
    std::uint64_t counted_warps = 0;
    std::uint64_t per_warp = 0;
    std::uint64_t total = 0;
};

RegisterDemand register_demand(const Device& device, std::uint32_t registers, std::uint32_t threads);

// The registers that one block can have. Where the device states no such limit, the multiprocessor's holds.
inline std::uint32_t register_budget(const Device& device) {
    return device.registers_per_block.value_or(device.registers_per_sm);
}

// The largest block, in threads, for a kernel with so many registers a thread.
std::uint32_t largest_block_for_registers(const Device& device, std::uint32_t registers);

// The largest block, in threads, that the device, the launch bounds and the registers allow.
std::uint32_t largest_block(const Kernel& kernel, const Device& device);

// Agrees with cuOccupancyMaxActiveBlocksPerMultiprocessor, under the default shared memory carve-out. Like it, this
// ignores launch bounds, and an opt-in that lowered the limit.
Occupancy occupancy(const Kernel& kernel, const Device& device, std::uint32_t threads, std::uint32_t dynamic_shared);

// The same, had the kernel opted in to all the shared memory that it asks for.
Occupancy occupancy_after_opt_in(const Kernel& kernel, const Device& device, std::uint32_t threads,
                                 std::uint32_t dynamic_shared);

// For `Occupancy::warps_by_block_size`, after an opt-in. The count is 0 for a block that the kernel cannot have.
std::vector<std::uint32_t> warps_by_block_size(const Kernel& kernel, const Device& device,
                                               std::uint32_t dynamic_shared);

// Occupancy by the bytes that a block takes of the multiprocessor's shared memory, reserved ones included.
Occupancy occupancy_for_footprint(const Kernel& kernel, const Device& device, std::uint32_t threads,
                                  std::uint64_t shared_footprint);

// The statistics of one launch that ran, with a count of 0.
KernelStats launch_stats(const LaunchFacts& facts);

}  // namespace launchcheck
