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

    [[gnu::always_inline]] bool holds(const Launch& launch) const {
        if (launch.shared_mode == LimitMode::portable || launch.cluster_mode == LimitMode::portable) return false;
        auto block = required_block ? *required_block : launch.block;
        if (required_block && launch.block != block && launch.block != Dim3{}) return false;
        if (block.has_zero() || !block.fits_in(max_block) || block.volume() > max_threads) return false;
        if (launch.grid.has_zero() || !launch.grid.fits_in(max_grid)) return false;
        if (launch.shared > max_shared &&
            !(launch.shared_mode >= LimitMode::non_portable && launch.shared <= most_shared))
            return false;
        return holds_cluster(launch) && (!launch.cooperative || holds_at_once(launch, block));
    }

    auto operator<=>(const Envelope&) const = default;

private:
    [[gnu::always_inline]] bool holds_cluster(const Launch& launch) const {
        if (!launch.cluster && !required_cluster) [[likely]]
            return !needs_cluster;
        auto cluster = launch.cluster ? *launch.cluster : *required_cluster;
        const auto most = launch.cluster_mode >= LimitMode::non_portable ? most_cluster_blocks : max_cluster_blocks;
        if (cluster.has_zero() || cluster.volume() > most) return false;
        if (required_cluster && cluster != *required_cluster) return false;
        const auto& grid = launch.grid;
        return grid_counts_clusters || (grid.x % cluster.x == 0 && grid.y % cluster.y == 0 && grid.z % cluster.z == 0);
    }

    [[gnu::always_inline]] bool holds_at_once(const Launch& launch, Dim3 block) const {
        const auto step = grid_counts_clusters && required_cluster ? required_cluster->volume() : 1;
        const auto blocks = saturating_product(launch.grid.volume(), step);
        const auto per_sm = blocks_per_sm[(block.volume() - 1) / warp_size];
        if (blocks > std::uint64_t{per_sm} * multiprocessors) return false;
        const auto shared = (fixed_shared + launch.granted_shared() + shared_unit - 1) & ~(shared_unit - 1);
        return shared * per_sm <= shared_per_sm || blocks <= std::uint64_t{shared_per_sm / shared} * multiprocessors;
    }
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
