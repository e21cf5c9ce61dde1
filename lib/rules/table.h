#pragma once

#include <array>
#include <optional>

#include "rules/rule.h"

namespace launchcheck {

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

}  // namespace launchcheck
