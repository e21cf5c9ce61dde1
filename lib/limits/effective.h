#pragma once

// The launch and the limits that really hold, once the kernel's declarations and the device's defaults are applied.

#include <algorithm>
#include <optional>

#include "model/facts.h"

namespace launchcheck {

// A kernel that requires a block also takes (1, 1, 1), and then runs with the block that it requires.
inline Dim3 effective_block(const LaunchFacts& facts) {
    return facts.launch.block == Dim3{} ? facts.kernel.required_block.value_or(Dim3{}) : facts.launch.block;
}

inline std::optional<Dim3> effective_cluster(const LaunchFacts& facts) {
    if (facts.launch.cluster) return facts.launch.cluster;
    const auto& required = facts.kernel.required_cluster;
    return required && !required->has_zero() ? required : std::nullopt;
}

// What the driver is to be asked about.
inline Launch as_it_runs(const LaunchFacts& facts) {
    auto launch = facts.launch;
    if (!launch.graph_node) launch.block = effective_block(facts);
    launch.cluster = effective_cluster(facts);
    return launch;
}

// How many blocks each step of the launch's grid stands for.
inline Dim3 grid_step(const LaunchFacts& facts) {
    const auto& required = facts.kernel.required_cluster;
    return facts.kernel.grid_counts_clusters && required && !required->has_zero() ? *required : Dim3{};
}

inline Dim3 grid_in_blocks(const LaunchFacts& facts) {
    auto grid = facts.launch.grid;
    const auto step = grid_step(facts);
    for (const auto axis : axes) grid[axis] = to_dimension(std::uint64_t{grid[axis]} * step[axis]);
    return grid;
}

inline bool device_allows_block(const LaunchFacts& facts) {
    const auto block = facts.launch.block;
    return !block.has_zero() && block.fits_in(facts.device.max_block) &&
           block.volume() <= facts.device.max_threads_per_block;
}

// What the kernel's static shared memory leaves of `total`.
inline std::uint32_t room_for_dynamic_shared(const Kernel& kernel, std::uint32_t total) {
    return total - std::min(total, kernel.static_shared.value_or(0));
}

inline std::uint32_t default_dynamic_shared(const Kernel& kernel, const Device& device) {
    return room_for_dynamic_shared(kernel, device.shared_per_block);
}

inline std::uint32_t current_dynamic_shared(const Kernel& kernel, const Device& device) {
    return kernel.max_dynamic_shared.value_or(default_dynamic_shared(kernel, device));
}

// The most that an opt-in can ask for.
inline std::uint32_t largest_dynamic_shared(const Kernel& kernel, const Device& device) {
    return room_for_dynamic_shared(kernel, device.shared_per_block_opt_in);
}

inline LimitMode shared_mode_of(const LaunchFacts& facts) {
    return facts.launch.shared_mode != LimitMode::by_opt_in ? facts.launch.shared_mode : facts.kernel.shared_mode;
}

// By the launch's mode, or else the kernel's opt-in.
inline std::uint32_t allowed_dynamic_shared(const LaunchFacts& facts) {
    const auto mode = shared_mode_of(facts);
    return mode == LimitMode::by_opt_in  ? current_dynamic_shared(facts.kernel, facts.device)
           : mode == LimitMode::portable ? default_dynamic_shared(facts.kernel, facts.device)
                                         : largest_dynamic_shared(facts.kernel, facts.device);
}

inline bool allows_non_portable_cluster(const LaunchFacts& facts) {
    const auto mode = facts.launch.cluster_mode;
    return mode == LimitMode::by_opt_in ? facts.kernel.non_portable_cluster : mode != LimitMode::portable;
}

}  // namespace launchcheck
