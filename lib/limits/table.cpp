#include "limits/table.h"

#include "errors/errors.h"
#include "limits/effective.h"
#include "limits/occupancy.h"

namespace launchcheck {
namespace {

std::uint32_t largest_cluster(const Kernel& kernel, const Device& device, bool non_portable) {
    if (!device.cluster_launch) return 1;
    const auto hardware = non_portable_cluster_blocks(device).value_or(portable_cluster_blocks);
    const auto allowed = non_portable ? hardware : portable_cluster_blocks;
    return std::min(allowed, kernel.max_cluster_blocks.value_or(allowed));
}

}  // namespace

bool breaks_a_rule(const LaunchFacts& facts) {
    return std::ranges::any_of(launch_rules, [&](const Rule* rule) { return rule->judge(facts).is_broken; });
}

Stage refusing_stage(const LaunchFacts& facts) {
    auto first = Stage::never;
    for (const auto* rule : launch_rules) first = std::min(first, rule->judge(facts).stage);
    if (first > Stage::cooperative && first != Stage::never && fails_as_cooperative_grid(facts, first)) {
        return Stage::cooperative;
    }
    return first;
}

std::optional<int> error_code(Stage stage) {
    switch (stage) {
        case Stage::block:
        case Stage::grid:
        case Stage::shared_memory:
        case Stage::arguments:
        case Stage::local_limit:
            return error::invalid_value;
        case Stage::cluster_zero:
        case Stage::cluster:
        case Stage::cluster_placement:
            return error::invalid_cluster_size;
        case Stage::cooperative:
            return error::cooperative_launch_too_large;
        case Stage::registers:
            return error::launch_out_of_resources;
        case Stage::local_reserve:
            return error::out_of_memory;
        case Stage::never:
            break;
    }
    return std::nullopt;
}

[[gnu::hot]] bool Envelope::holds_the_rest(const Launch& launch, Dim3 block) const {
    const auto most = launch.shared_mode >= LimitMode::non_portable ? std::max(max_shared, most_shared) : max_shared;
    return launch.shared <= most && holds_cluster(launch) && (!launch.cooperative || holds_at_once(launch, block));
}

[[gnu::always_inline]] inline bool Envelope::holds_cluster(const Launch& launch) const {
    if (!launch.cluster && !required_cluster) return !needs_cluster;
    const auto cluster = launch.cluster ? *launch.cluster : *required_cluster;
    const auto most = launch.cluster_mode >= LimitMode::non_portable ? most_cluster_blocks : max_cluster_blocks;
    if (cluster.has_zero() || cluster.volume() > most) return false;
    if (required_cluster && cluster != *required_cluster) return false;
    const auto& grid = launch.grid;
    return grid_counts_clusters || (grid.x % cluster.x == 0 && grid.y % cluster.y == 0 && grid.z % cluster.z == 0);
}

bool Envelope::holds_at_once(const Launch& launch, Dim3 block) const {
    const auto step = grid_counts_clusters && required_cluster ? required_cluster->volume() : 1;
    const auto blocks = saturating_product(launch.grid.volume(), step);
    const auto per_sm = blocks_per_sm[(block.volume() - 1) / warp_size];
    if (blocks > std::uint64_t{per_sm} * multiprocessors) return false;
    const auto shared = (fixed_shared + launch.granted_shared() + shared_unit - 1) & ~(shared_unit - 1);
    return shared * per_sm <= shared_per_sm || blocks <= std::uint64_t{shared_per_sm / shared} * multiprocessors;
}

Envelope envelope_of(const Kernel& kernel, const Device& device) {
    const Launch smallest;
    const LaunchFacts facts{smallest, kernel, device};
    Envelope envelope;
    // The kernel alone can break these.
    if (rule::shared_limit.judge(facts).is_broken || rule::local_memory.judge(facts).is_broken) return envelope;

    envelope.required_block = kernel.required_block;
    envelope.max_block = device.max_block;
    for (const auto axis : axes) envelope.max_grid[axis] = device.max_grid[axis] / grid_step(facts)[axis];
    const auto most_warps = to_dimension(envelope.blocks_per_sm.size());
    envelope.max_threads = std::min(largest_block(kernel, device), most_warps * warp_size);
    envelope.most_shared = largest_dynamic_shared(kernel, device);
    envelope.max_shared = std::min(allowed_dynamic_shared(facts), envelope.most_shared);

    envelope.required_cluster = kernel.required_cluster;
    envelope.needs_cluster = kernel.needs_cluster;
    envelope.grid_counts_clusters = kernel.grid_counts_clusters;
    envelope.max_cluster_blocks = largest_cluster(kernel, device, kernel.non_portable_cluster);
    envelope.most_cluster_blocks = largest_cluster(kernel, device, true);

    if (device.cooperative_launch) envelope.multiprocessors = device.multiprocessors.value_or(0);
    for (std::uint32_t warps = 1; warps <= most_warps; ++warps) {
        const auto blocks = occupancy_after_opt_in(kernel, device, warps * warp_size, 0).blocks_per_sm;
        envelope.blocks_per_sm.at(warps - 1) = static_cast<std::uint8_t>(blocks);
    }
    envelope.fixed_shared = kernel.static_shared.value_or(0) + device.reserved_shared_per_block;
    envelope.shared_unit = architecture_of(device).shared_unit;
    envelope.shared_per_sm = device.shared_per_sm;
    return envelope;
}

}  // namespace launchcheck
