#pragma once

#include <cstdint>
#include <optional>

#include "model/device.h"
#include "model/kernel.h"
#include "model/occupancy.h"

namespace launchcheck {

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

// For `Occupancy::warps_by_block_size`, after an opt-in. It is 0 for a block that the kernel cannot have.
std::vector<std::uint32_t> warps_by_block_size(const Kernel& kernel, const Device& device,
                                               std::uint32_t dynamic_shared);

// Occupancy by the bytes that a block takes of the multiprocessor's shared memory, reserved ones included.
Occupancy occupancy_for_footprint(const Kernel& kernel, const Device& device, std::uint32_t threads,
                                  std::uint64_t shared_footprint);

}  // namespace launchcheck
