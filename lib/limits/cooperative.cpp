// The rule that all blocks of a cooperative launch must run at once.

#include <tuple>

#include "limits/effective.h"
#include "limits/occupancy.h"
#include "limits/rule.h"
#include "limits/table.h"

namespace launchcheck {
namespace {

// The driver sizes a graph node by the grid and block in the node, whatever the kernel makes of them.
std::uint32_t threads_of(const LaunchFacts& facts) {
    return to_dimension((facts.launch.graph_node ? facts.launch.block : effective_block(facts)).volume());
}

std::uint64_t blocks_of(const LaunchFacts& facts) {
    return (facts.launch.graph_node ? facts.launch.grid : grid_in_blocks(facts)).volume();
}

// A missing opt-in is a finding of its own, and the grid may be too large even with it.
Occupancy table_occupancy(const LaunchFacts& facts) {
    return occupancy_after_opt_in(facts.kernel, facts.device, threads_of(facts), facts.launch.granted_shared());
}

std::uint32_t blocks_per_sm(const LaunchFacts& facts) {
    return facts.live.blocks_per_sm.value_or(0) > 0 ? *facts.live.blocks_per_sm : table_occupancy(facts).blocks_per_sm;
}

Verdict judge_cooperative(const LaunchFacts& facts) {
    if (!facts.launch.cooperative || !device_allows_block(facts)) return pass;
    const auto blocks = blocks_of(facts);
    if (!facts.device.cooperative_launch) return at_most(Stage::cooperative, blocks, 0, Unit::blocks);
    const auto per_sm = blocks_per_sm(facts);
    if (per_sm == 0) return pass;  // Another rule says why no block fits.
    if (!facts.device.multiprocessors) return lacks("the number of multiprocessors");
    const auto limit = std::uint64_t{per_sm} * *facts.device.multiprocessors;
    const auto cluster = effective_cluster(facts);
    if (!cluster || cluster->has_zero()) return at_most(Stage::cooperative, blocks, limit, Unit::blocks);

    const auto active = facts.live.max_active_clusters.value_or(0);
    if (active > 0 && active * cluster->volume() < limit) {
        return at_most(Stage::cooperative, blocks / cluster->volume(), active, Unit::clusters);
    }
    if (blocks > limit) return broken(Stage::cooperative, blocks, limit, Unit::blocks);
    return facts.live.max_active_clusters ? pass : lacks("a live driver's count of the clusters that fit at once");
}

std::string what_limits_occupancy(const LaunchFacts& facts) {
    const auto table = table_occupancy(facts);
    if (blocks_per_sm(facts) != table.blocks_per_sm) {
        return "That is the driver's figure; a preferred shared memory carve-out can lower it.";
    }
    return format("A multiprocessor's limit on {} holds it to {}.", listed(limiting_resources(table)),
                  table.blocks_per_sm);
}

Explanation explain_cooperative(const LaunchFacts& facts, Measure measure) {
    if (!facts.device.cooperative_launch) return {"this GPU does not support cooperative launches"};
    const bool by_clusters = measure.unit == Unit::clusters;
    const auto message = format("a cooperative grid of {} is over the {} that fit at once",
                                counted(measure.value, by_clusters ? "cluster" : "block"), measure.limit);
    if (by_clusters) {
        return {message,
                {format("{} blocks make {} of {}. A cluster's blocks must lie side by side, so fewer fit than without "
                        "clusters.",
                        blocks_of(facts), counted(measure.value, "cluster"), to_text(*effective_cluster(facts)))}};
    }
    return {message,
            {format("{} x {} on each = {}. {}", counted(*facts.device.multiprocessors, "multiprocessor"),
                    counted(blocks_per_sm(facts), "block"), measure.limit, what_limits_occupancy(facts))}};
}

Repair repair_cooperative(const LaunchFacts& facts, Measure measure) {
    auto launch = facts.launch;
    if (!facts.device.cooperative_launch) {
        launch.cooperative = false;
        return {launch, "Split the kernel into ordinary launches where it synchronises the grid."};
    }
    const auto cluster = effective_cluster(facts).value_or(Dim3{});
    if (cluster.has_zero()) return {launch};
    const auto step = grid_step(facts);
    Dim3 clusters;
    for (const auto axis : axes) clusters[axis] = std::max(1U, grid_in_blocks(facts)[axis] / cluster[axis]);
    clusters = shrunk(clusters, measure.unit == Unit::clusters ? measure.limit : measure.limit / cluster.volume());
    for (const auto axis : axes) launch.grid[axis] = clusters[axis] * cluster[axis] / step[axis];
    return {launch, "The smaller grid needs a kernel that loops over its work, in strides of the grid's size."};
}

// Until a kernel opts in to more, the driver adds up its shared memory in a signed 32-bit number. A size such as
// 2^32 - 1 then passes for a small one.
std::uint32_t drivers_blocks_per_sm(const LaunchFacts& facts) {
    const auto& [launch, kernel, device] = std::tie(facts.launch, facts.kernel, facts.device);
    const auto dynamic = static_cast<std::int32_t>(launch.granted_shared());
    if (shared_mode_of(facts) >= LimitMode::non_portable) return table_occupancy(facts).blocks_per_sm;
    if (dynamic >= 0 || current_dynamic_shared(kernel, device) > default_dynamic_shared(kernel, device)) {
        return occupancy(kernel, device, threads_of(facts), launch.granted_shared()).blocks_per_sm;
    }
    const std::int64_t unit = architecture_of(device).shared_unit;
    const auto sum = std::int64_t{dynamic} + kernel.static_shared.value_or(0) + device.reserved_shared_per_block;
    const auto footprint = (sum + unit - 1) / unit * unit;
    return footprint < 0 ? 0 : occupancy_for_footprint(kernel, device, threads_of(facts), footprint).blocks_per_sm;
}

}  // namespace

// A multiprocessor runs at most 8 blocks of clusters. A cluster lies within one group of multiprocessors, so some of
// each group may stay idle, but never half of a group that holds a cluster at all.
std::optional<Repair> fit_clusters_surely(const LaunchFacts& facts) {
    const auto cluster = effective_cluster(facts);
    if (!facts.launch.cooperative || !cluster || cluster->volume() < 2 || !facts.device.multiprocessors ||
        facts.live.max_active_clusters.value_or(0) > 0)
        return std::nullopt;
    const auto sure = std::uint64_t{std::min(blocks_per_sm(facts), 8U)} * *facts.device.multiprocessors / 2;
    if (blocks_of(facts) <= std::max(sure, cluster->volume())) return std::nullopt;
    auto repair = repair_cooperative(facts, {blocks_of(facts), sure, Unit::blocks});
    repair.advice += " More clusters may fit at once: cudaOccupancyMaxActiveClusters tells how many.";
    return repair;
}

bool fails_as_cooperative_grid(const LaunchFacts& facts, Stage later) {
    if (!facts.launch.cooperative || (facts.launch.graph_node && later == Stage::shared_memory)) return false;
    const std::uint64_t per_sm = drivers_blocks_per_sm(facts);
    if (per_sm == 0) return true;
    if (facts.device.multiprocessors && blocks_of(facts) > per_sm * *facts.device.multiprocessors) return true;
    const auto cluster = effective_cluster(facts);
    const auto& active = facts.live.max_active_clusters;
    // A cluster that is only a little too large to launch may still be counted as fitting.
    if (!active) return rule::cluster_size.judge(facts).is_broken;
    return cluster && blocks_of(facts) / cluster->volume() > *active;
}

namespace rule {
const Rule cooperative_grid{"cooperative-grid", judge_cooperative, explain_cooperative, repair_cooperative};
}  // namespace rule

}  // namespace launchcheck
