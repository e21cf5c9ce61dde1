#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

namespace launchcheck {

enum class Resource : std::uint8_t { warps, blocks, registers, shared_memory, barriers };
inline constexpr std::array resources{Resource::warps, Resource::blocks, Resource::registers, Resource::shared_memory,
                                      Resource::barriers};

// How many blocks of a launch one multiprocessor runs at once.
struct Occupancy {
    std::uint32_t blocks_per_sm = 0;
    std::uint32_t warps_per_sm = 0;
    std::uint32_t max_warps_per_sm = 0;
    // The blocks that each resource alone would allow, by Resource. Absent: not used, or not known.
    std::array<std::optional<std::uint32_t>, resources.size()> allowed;
    // `warps_per_sm` for blocks of 1, 2, 3... warps, with the same shared memory. Only a report has it.
    std::vector<std::uint32_t> warps_by_block_size;

    std::optional<std::uint32_t> allowed_by(Resource resource) const { return allowed[static_cast<int>(resource)]; }
    bool limited_by(Resource resource) const { return allowed_by(resource) == blocks_per_sm; }
};

inline std::uint64_t occupancy_percent(const Occupancy& occupancy) {
    return occupancy.max_warps_per_sm == 0 ? 0
                                           : std::uint64_t{100} * occupancy.warps_per_sm / occupancy.max_warps_per_sm;
}

}  // namespace launchcheck
