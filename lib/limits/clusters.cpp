// The rules on thread block clusters.

#include "limits/effective.h"
#include "limits/occupancy.h"
#include "limits/table.h"

namespace launchcheck {
namespace {

Repair use_required_cluster(const LaunchFacts& facts, Measure /*measure*/) {
    auto launch = facts.launch;
    launch.cluster = facts.kernel.required_cluster.value_or(Dim3{});
    const bool guessed = !facts.kernel.required_cluster || launch.cluster->has_zero();
    for (const auto axis : axes) (*launch.cluster)[axis] = std::max((*launch.cluster)[axis], 1U);
    return {launch, guessed ? "That cluster is only the smallest legal one: give the size that the kernel was written "
                              "for, as an attribute of cudaLaunchKernelEx."
                            : "The cluster attribute can also be left out."};
}

// cluster-missing

Verdict judge_missing(const LaunchFacts& facts) {
    const bool needed = facts.kernel.needs_cluster || facts.kernel.required_cluster;
    return needed && !effective_cluster(facts) && !facts.launch.graph_node ? broken(Stage::cluster) : pass;
}

Explanation explain_missing(const LaunchFacts& facts, Measure /*measure*/) {
    const auto& required = facts.kernel.required_cluster;
    return {"this kernel must be launched with a cluster size, and none was given",
            {required ? format("Its required cluster was set to {}, which leaves a dimension open.", to_text(*required))
                      : "It was compiled with __cluster_dims__ and no sizes, or with .explicitcluster."}};
}

// cluster-mismatch

Verdict judge_mismatch(const LaunchFacts& facts) {
    const auto& cluster = facts.launch.cluster;
    const auto& required = facts.kernel.required_cluster;
    if (!cluster || !required || cluster->has_zero()) return pass;
    for (const auto axis : axes) {
        if ((*required)[axis] == 0 || (*required)[axis] == (*cluster)[axis]) continue;
        return broken(Stage::cluster, (*cluster)[axis], (*required)[axis], Unit::blocks);
    }
    return pass;
}

Explanation explain_mismatch(const LaunchFacts& facts, Measure /*measure*/) {
    return {format("the cluster is {}, but this kernel requires {}", to_text(*facts.launch.cluster),
                   to_text(*facts.kernel.required_cluster)),
            {"A launch cannot override a size that was fixed by __cluster_dims__ or cudaFuncSetAttribute."}};
}

// The cluster, if it is one whose size is worth judging.
std::optional<Dim3> sound_cluster(const LaunchFacts& facts) {
    const auto cluster = effective_cluster(facts);
    return cluster && !cluster->has_zero() && !judge_mismatch(facts).is_broken ? cluster : std::nullopt;
}

// cluster-size

// With the non-portable attribute set, if we know.
std::optional<std::uint32_t> hardware_limit(const LaunchFacts& facts) {
    if (!facts.device.cluster_launch) return 1;
    if (facts.kernel.non_portable_cluster && facts.live.max_cluster_blocks) return facts.live.max_cluster_blocks;
    // A small GPU or a MIG slice may not even reach the portable size.
    if (facts.live.max_cluster_blocks.value_or(portable_cluster_blocks) < portable_cluster_blocks) {
        return facts.live.max_cluster_blocks;
    }
    return non_portable_cluster_blocks(facts.device);
}

Verdict judge_size(const LaunchFacts& facts) {
    const auto cluster = sound_cluster(facts);
    if (!cluster) return pass;
    const auto blocks = cluster->volume();
    const auto& kernel = facts.kernel;
    if (!facts.device.cluster_launch) return at_most(Stage::cluster, blocks, 1, Unit::blocks);
    if (kernel.max_cluster_blocks && blocks > *kernel.max_cluster_blocks) {
        return broken(Stage::cluster, blocks, *kernel.max_cluster_blocks, Unit::blocks);
    }
    if (blocks > portable_cluster_blocks && !allows_non_portable_cluster(facts)) {
        return broken(Stage::cluster, blocks, portable_cluster_blocks, Unit::blocks);
    }
    if (const auto limit = hardware_limit(facts))
        return at_most(Stage::cluster_placement, blocks, *limit, Unit::blocks);
    return blocks <= portable_cluster_blocks ? pass : lacks("this GPU's largest cluster");
}

bool only_lacks_attribute(const LaunchFacts& facts, Measure measure) {
    const auto most = std::min(hardware_limit(facts).value_or(0), facts.kernel.max_cluster_blocks.value_or(~0U));
    return !allows_non_portable_cluster(facts) && measure.value <= most;
}

std::string reason_for_size_limit(const LaunchFacts& facts, Measure measure) {
    if (!facts.device.cluster_launch) return "Clusters need compute capability 9.0 or later.";
    if (facts.kernel.max_cluster_blocks == measure.limit) {
        return "The kernel was compiled with that limit, by the third argument of __launch_bounds__ or "
               ".maxclusterrank.";
    }
    if (allows_non_portable_cluster(facts) || measure.limit != portable_cluster_blocks) {
        return "This GPU cannot place a larger one.";
    }
    if (facts.launch.cluster_mode == LimitMode::portable)
        return "The launch requires a portable size, so no opt-in counts.";
    const auto most = hardware_limit(facts);
    return most > portable_cluster_blocks
               ? format("That is the portable limit. This GPU allows {} once the kernel opts in.", *most)
               : "That is the portable limit.";
}

Explanation explain_size(const LaunchFacts& facts, Measure measure) {
    return {format("a cluster of {} is over the limit of {}", counted(measure.value, "block"), measure.limit),
            {format("{}. {}", product_of(*effective_cluster(facts)), reason_for_size_limit(facts, measure))}};
}

Repair repair_size(const LaunchFacts& facts, Measure measure) {
    auto launch = facts.launch;
    if (only_lacks_attribute(facts, measure) && launch.cluster_mode == LimitMode::portable) {
        launch.cluster_mode = LimitMode::non_portable;
        return {launch,
                "Set cudaLaunchAttributePortableClusterSizeMode to cudaLaunchPortableClusterModeAllowNonPortable."};
    }
    if (only_lacks_attribute(facts, measure)) return {launch, "Other GPUs may not allow so large a cluster.", {}, true};
    if (facts.kernel.required_cluster) {
        return {launch, format("Compile the kernel for a cluster of at most {}.", counted(measure.limit, "block"))};
    }
    launch.cluster = shrunk(*launch.cluster, measure.limit);
    if (!facts.device.cluster_launch) launch.cluster.reset();
    return {launch, "The kernel must then not count on the size of its cluster."};
}

// cluster-grid

std::optional<Axis> undivided_axis(Dim3 grid, Dim3 cluster) {
    const auto* axis = std::ranges::find_if(axes, [&](Axis each) { return grid[each] % cluster[each] != 0; });
    return axis == axes.end() ? std::nullopt : std::optional{*axis};
}

Verdict judge_grid(const LaunchFacts& facts) {
    const auto cluster = sound_cluster(facts);
    if (!cluster || facts.kernel.grid_counts_clusters || !facts.device.cluster_launch) return pass;
    const auto axis = undivided_axis(facts.launch.grid, *cluster);
    return axis ? broken(Stage::cluster, facts.launch.grid[*axis], (*cluster)[*axis], Unit::blocks) : pass;
}

Explanation explain_grid(const LaunchFacts& facts, Measure measure) {
    const auto cluster = *effective_cluster(facts);
    const auto axis = letter(*undivided_axis(facts.launch.grid, cluster));
    return {format("grid.{0} is {1}, which is not a multiple of cluster.{0}, {2}", axis, measure.value, measure.limit),
            {format("{} = {} x {} + {}. The grid counts blocks, and must be made of whole clusters of {}{}.",
                    measure.value, measure.value / measure.limit, measure.limit, measure.value % measure.limit,
                    to_text(cluster), facts.launch.cluster ? "" : ", the size that this kernel requires")}};
}

Repair repair_grid(const LaunchFacts& facts, Measure /*measure*/) {
    auto launch = facts.launch;
    const auto cluster = *effective_cluster(facts);
    for (const auto axis : axes) launch.grid[axis] = to_dimension(round_up(launch.grid[axis], cluster[axis]));
    return {launch, "The blocks that fill up the last cluster need a kernel that checks its bounds."};
}

}  // namespace

namespace rule {
const Rule cluster_missing{"cluster-missing", judge_missing, explain_missing, use_required_cluster};
const Rule cluster_mismatch{"cluster-mismatch", judge_mismatch, explain_mismatch, use_required_cluster};
const Rule cluster_size{"cluster-size", judge_size, explain_size, repair_size};
const Rule cluster_grid{"cluster-grid", judge_grid, explain_grid, repair_grid};
}  // namespace rule

}  // namespace launchcheck
