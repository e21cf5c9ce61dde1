#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/launch.h"
#include "model/occupancy.h"

namespace launchcheck {

// How one kernel was launched on one architecture.
struct KernelStats {
    static constexpr std::size_t most_shapes = 8;

    std::string kernel;  // Demangled.
    std::string architecture;
    std::uint64_t launches = 0;
    std::optional<std::uint32_t> registers;  // The most, where several builds go by one name.
    std::vector<Launch> shapes;              // The first ones.
    bool has_more_shapes = false;
    Occupancy occupancy;                   // The lowest.
    std::map<std::string, Measure> peaks;  // For each limit by name, the launch that came nearest to it.

    // True if more than the count has changed.
    bool absorb(const KernelStats& other);
};

// Of its limit, from 0 to 1.
inline double share_of(const Measure& measure) {
    return measure.limit == 0 ? 1 : static_cast<double>(measure.value) / static_cast<double>(measure.limit);
}

}  // namespace launchcheck
