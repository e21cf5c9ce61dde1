#include "limits/rule.h"

#include <bit>
#include <utility>

#include "limits/effective.h"
#include "limits/occupancy.h"
#include "model/terms.h"

namespace launchcheck {

namespace {

// Of equal sides the last, so that x, along which memory is usually contiguous, stays long.
Axis longest_side(Dim3 size) {
    auto longest = Axis::x;
    for (const auto axis : axes) {
        if (size[axis] >= size[longest]) longest = axis;
    }
    return longest;
}

Dim3 nearest_block(const LaunchFacts& facts) {
    if (facts.kernel.required_block) return *facts.kernel.required_block;
    auto block = facts.launch.block;
    for (const auto axis : axes) block[axis] = std::clamp(block[axis], 1U, facts.device.max_block[axis]);
    return shrunk(block, largest_block(facts.kernel, facts.device), warp_size);
}

bool ignores_block_index(const LaunchFacts& facts, Axis axis) {
    const auto use = facts.writing ? facts.writing->axis_use : std::nullopt;
    return use && use->stores && !use->has_other_identity && !use->reads_block(axis);
}

// The grid's limits in the launch's own steps, each a whole number of clusters.
Dim3 grid_limits(const LaunchFacts& facts) {
    auto limit = facts.device.max_grid;
    const auto cluster = effective_cluster(facts).value_or(Dim3{});
    const auto step = grid_step(facts);
    for (const auto axis : axes) {
        const auto unit = std::max(1U, cluster[axis]);
        limit[axis] = std::max(1U, limit[axis] / unit * unit / step[axis]);
    }
    return limit;
}

}  // namespace

Dim3 shrunk(Dim3 size, std::uint64_t volume, std::uint32_t unit) {
    while (size.volume() > std::max<std::uint64_t>(volume, 1)) {
        const auto axis = longest_side(size);
        auto others = size;
        others[axis] = 1;
        const auto room = to_dimension(volume / others.volume());
        if (room < others[longest_side(others)]) {
            size[axis] = std::bit_floor(size[axis] - 1);  // Cutting this side alone would leave a sliver.
        } else {
            size[axis] = room < unit ? room : room / unit * unit;
        }
    }
    return size;
}

Repair fit_block(const LaunchFacts& facts, Measure measure) {
    auto launch = facts.launch;
    launch.block = nearest_block(facts);
    std::string advice = "The new block does the same work if the kernel indexes with blockIdx and checks its bounds.";
    for (const auto axis : axes) {
        if (launch.block[axis] < facts.launch.block[axis] && ignores_block_index(facts, axis)) {
            advice = format(
                "The kernel never reads {}, so more blocks would only repeat its work. Let each thread loop "
                "over its share of the data, in strides of blockDim.{}.",
                terms_of(facts).block_index(axis), letter(axis));
            continue;
        }
        const auto threads = std::uint64_t{launch.grid[axis]} * std::max(1U, facts.launch.block[axis]);
        launch.grid[axis] = to_dimension(divide_up(threads, std::max(1U, launch.block[axis])));
    }
    const bool is_code_known = facts.writing && facts.writing->axis_use;
    if (!is_code_known && facts.launch.grid.volume() == 1 && launch.grid.volume() > 1)
        advice += " If one block must hold all the data, as for a sort, keep one block and let each thread loop.";
    const auto largest = largest_block(facts.kernel, facts.device);
    if (largest < measure.limit && largest < facts.launch.block.volume()) {
        advice += format(" This kernel takes at most {} in a block.", counted(largest, "thread"));
    }
    return {launch, advice};
}

Repair fit_grid(const LaunchFacts& facts, Measure /*measure*/) {
    auto launch = facts.launch;
    auto& grid = launch.grid;
    const auto limit = grid_limits(facts);
    const auto* found = std::ranges::find_if(axes, [&](Axis axis) { return grid[axis] > limit[axis]; });
    if (found == axes.end()) return {launch};
    const auto axis = *found;
    const auto& terms = terms_of(facts);

    if (axis != Axis::x && grid[axis] <= limit.x && grid.x <= limit[axis]) {
        std::swap(grid.x, grid[axis]);
        return {launch, format("The kernel must then exchange its uses of {} and {}, and of {} and {}.",
                               terms.block_index(Axis::x), terms.block_index(axis), terms.grid_size(Axis::x),
                               terms.grid_size(axis))};
    }
    const auto parts = divide_up(grid[axis], limit[axis]);
    grid[axis] = to_dimension(divide_up(grid[axis], parts));
    for (const auto other : axes) {
        if (other == axis || grid[other] * parts > limit[other]) continue;
        grid[other] = to_dimension(grid[other] * parts);
        return {launch, format("The kernel must then work out its place along {} from {} too, and check its bounds.",
                               letter(axis), terms.block_index(other))};
    }
    return {launch, format("It takes {} such launches, each with its offset along {}, to cover the grid.", parts,
                           letter(axis))};
}

}  // namespace launchcheck
