// The table of the rules on a launch's limits, and the envelope of launches that are sure to pass them all.

#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>

#include "limits/rule.h"
#include "model/device.h"
#include "model/kernel.h"
#include "model/launch.h"

namespace launchcheck {

// Launches that are sure to pass every rule for one kernel on one device. It is worked out once, so that a good launch
// needs only a few comparisons. A launch outside it may still be good: that is for the rules to say.
struct Envelope {
    std::optional<Dim3> required_block;
    Dim3 max_block;
    Dim3 max_grid;
    std::uint32_t max_threads = 0;
    std::uint32_t max_shared = 0;

    std::optional<Dim3> required_cluster;
    bool needs_cluster = false;
    bool grid_counts_clusters = false;
    std::uint32_t max_cluster_blocks = 0;

    // For a launch whose attributes replace the opt-ins.
    std::uint32_t most_shared = 0;
    std::uint32_t most_cluster_blocks = 0;

    // For cooperative launches.
    std::uint32_t multiprocessors = 0;
    std::array<std::uint8_t, 32> blocks_per_sm{};  // By a block's warps less one, with no dynamic shared memory.
    std::uint32_t fixed_shared = 0;                // Static and reserved.
    std::uint32_t shared_unit = 1;                 // A power of two.
    std::uint32_t shared_per_sm = 0;

    // The usual launch takes no branch here.
    [[gnu::always_inline]] bool holds(const Launch& launch) const {
        if (launch.shared_mode == LimitMode::portable || launch.cluster_mode == LimitMode::portable) [[unlikely]]
            return false;
        auto block = launch.block;
        if (required_block) [[unlikely]] {
            if (block != *required_block && block != Dim3{}) return false;
            block = *required_block;
        }
        if (is_outside(block, max_block) || is_outside(launch.grid, max_grid) || block.volume() > max_threads)
            [[unlikely]]
            return false;
        if (launch.shared > max_shared || launch.cluster || required_cluster || needs_cluster || launch.cooperative)
            [[unlikely]]
            return holds_the_rest(launch, block);
        return true;
    }

    auto operator<=>(const Envelope&) const = default;

private:
    // A side of 0 wraps around.
    [[gnu::always_inline]] static bool is_outside(Dim3 size, Dim3 limit) {
        return size.x - 1 >= limit.x || size.y - 1 >= limit.y || size.z - 1 >= limit.z;
    }

    bool holds_the_rest(const Launch& launch, Dim3 block) const;
    bool holds_cluster(const Launch& launch) const;
    bool holds_at_once(const Launch& launch, Dim3 block) const;
};

namespace rule {
extern const Rule swapped_grid_block, zero_dimension, grid_dimension, block_dimension, block_threads;
extern const Rule launch_bounds, required_block, registers, local_memory, parameters;
extern const Rule shared_truncated, shared_limit, shared_opt_in;
extern const Rule cluster_missing, cluster_mismatch, cluster_size, cluster_grid, cooperative_grid;
}  // namespace rule

// Findings come in this order: a cause before what it may lead to.
inline constexpr std::array launch_rules{
    &rule::swapped_grid_block, &rule::zero_dimension, &rule::block_dimension, &rule::block_threads,
    &rule::required_block,     &rule::launch_bounds,  &rule::registers,       &rule::grid_dimension,
    &rule::shared_truncated,   &rule::shared_limit,   &rule::shared_opt_in,   &rule::cluster_missing,
    &rule::cluster_mismatch,   &rule::cluster_size,   &rule::cluster_grid,    &rule::cooperative_grid,
    &rule::local_memory,       &rule::parameters,
};

// Whether any rule is broken, a warning included.
bool breaks_a_rule(const LaunchFacts& facts);

// The check at which the driver refuses the launch, or Stage::never.
Stage refusing_stage(const LaunchFacts& facts);

// What the driver returns from a check that fails.
std::optional<int> error_code(Stage stage);

// A property test holds this to the rules.
Envelope envelope_of(const Kernel& kernel, const Device& device);

}  // namespace launchcheck
