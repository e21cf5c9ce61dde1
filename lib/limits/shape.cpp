// The rules on a launch's shape that hold for every kernel.

#include <bit>
#include <utility>

#include "limits/effective.h"
#include "limits/table.h"
#include "model/terms.h"

namespace launchcheck {
namespace {

std::optional<Axis> first_axis_over(Dim3 size, Dim3 limit) {
    if (size.fits_in(limit)) return std::nullopt;
    return *std::ranges::find_if(axes, [&](Axis axis) { return size[axis] > limit[axis]; });
}

// Leads with the first axis that is over its limit, and notes the others.
Explanation explain_axes(std::string_view name, Dim3 size, Dim3 limit) {
    Explanation result;
    for (const auto axis : axes) {
        if (size[axis] <= limit[axis]) continue;
        const auto excess = format("{}.{} is {}, over the limit of {}", name, letter(axis), size[axis], limit[axis]);
        if (result.message.empty()) {
            result.message = excess;
        } else {
            result.notes.push_back("Also, " + excess + ".");
        }
        note_if_negative(result.notes, size[axis]);
    }
    return result;
}

// zero-dimension

Verdict judge_zero_dimension(const LaunchFacts& facts) {
    const auto& launch = facts.launch;
    if (launch.block.has_zero()) return broken(Stage::block, 0, 1, Unit::threads);
    if (launch.cluster && launch.cluster->has_zero()) return broken(Stage::cluster_zero, 0, 1, Unit::blocks);
    if (launch.grid.has_zero()) return broken(Stage::grid, 0, 1, Unit::blocks);
    return pass;
}

Explanation explain_zero_dimension(const LaunchFacts& facts, Measure /*measure*/) {
    const auto& launch = facts.launch;
    std::vector<std::string> zeros;
    for (const auto& [name, size] : {std::pair{"grid", launch.grid}, std::pair{"block", launch.block},
                                     std::pair{"cluster", launch.cluster.value_or(Dim3{})}}) {
        for (const auto axis : axes) {
            if (size[axis] == 0) zeros.push_back(format("{}.{}", name, letter(axis)));
        }
    }
    Explanation result{
        format("{} {} 0, and every dimension must be at least 1", listed(zeros), zeros.size() == 1 ? "is" : "are")};
    if (launch.grid.has_zero()) {
        result.notes.emplace_back(
            "A grid of 0 comes from an empty input, from a count that wrapped at 32 bits, or from integer division: "
            "n / block is 0 when n is below the block's side, even inside ceil().");
    }
    return result;
}

Repair repair_zero_dimension(const LaunchFacts& facts, Measure /*measure*/) {
    auto launch = facts.launch;
    for (const auto axis : axes) {
        launch.grid[axis] = std::max(launch.grid[axis], 1U);
        launch.block[axis] = std::max(launch.block[axis], 1U);
        if (launch.cluster) (*launch.cluster)[axis] = std::max((*launch.cluster)[axis], 1U);
    }
    if (!facts.launch.grid.has_zero()) return {launch, "A dimension that is not used has the size 1."};
    return {
        launch,
        format("That assumes there is some work, and a kernel that checks its bounds. Round the grid up with {}, and "
               "skip the launch when n is 0.",
               replaced(terms_of(facts).rounded_up, "{}", "block"))};
}

// grid-dimension

Verdict judge_grid_dimension(const LaunchFacts& facts) {
    const auto grid = grid_in_blocks(facts);
    const auto axis = first_axis_over(grid, facts.device.max_grid);
    return axis ? broken(Stage::grid, grid[*axis], facts.device.max_grid[*axis], Unit::blocks) : pass;
}

Explanation explain_grid_dimension(const LaunchFacts& facts, Measure /*measure*/) {
    auto result = explain_axes("grid", grid_in_blocks(facts), facts.device.max_grid);
    if (grid_step(facts) != Dim3{}) {
        result.notes.push_back(format("This kernel's grid counts clusters of {} blocks.", to_text(grid_step(facts))));
    }
    result.notes.push_back(format("This GPU's largest grid is {}.", to_text(facts.device.max_grid)));
    return result;
}

// block-dimension

// The limits of only those axes that are tighter than the whole block's. A block of (2048, 1, 1) has too many threads,
// and that x is too long as well says nothing more.
Dim3 tight_block_limits(const Device& device) {
    auto limit = device.max_block;
    for (const auto axis : axes) {
        if (limit[axis] >= device.max_threads_per_block) limit[axis] = to_dimension(uncountable);
    }
    return limit;
}

Verdict judge_block_dimension(const LaunchFacts& facts) {
    const auto limit = tight_block_limits(facts.device);
    const auto axis = first_axis_over(facts.launch.block, limit);
    return axis ? broken(Stage::block, facts.launch.block[*axis], limit[*axis], Unit::threads) : pass;
}

Explanation explain_block_dimension(const LaunchFacts& facts, Measure /*measure*/) {
    auto result = explain_axes("block", facts.launch.block, tight_block_limits(facts.device));
    result.notes.push_back(format("A block's sides are limited to {}.", to_text(facts.device.max_block)));
    return result;
}

// block-threads

// Each dimension may be legal while their product is not.
Verdict judge_block_threads(const LaunchFacts& facts) {
    const auto threads = facts.launch.block.volume();
    const auto limit = facts.device.max_threads_per_block;
    if (threads <= limit) return pass;
    auto mended = facts.launch.block;
    for (const auto axis : axes) mended[axis] = std::min(mended[axis], tight_block_limits(facts.device)[axis]);
    return mended.volume() <= limit ? pass : broken(Stage::block, threads, limit, Unit::threads);
}

Explanation explain_block_threads(const LaunchFacts& facts, Measure measure) {
    const auto block = facts.launch.block;
    Explanation result{
        format("a block of {} is over the limit of {}", counted(measure.value, "thread"), measure.limit)};
    const auto* reason = block.fits_in(facts.device.max_block)
                             ? "Each dimension is legal, but their product is limited too."
                             : "The limit is on a block's threads in all; more work takes more blocks.";
    result.notes.push_back(format("{}. {}", product_of(block), reason));
    for (const auto axis : axes) note_if_negative(result.notes, block[axis]);
    return result;
}

// swapped-grid-block

Launch exchanged(Launch launch) {
    std::swap(launch.grid, launch.block);
    return launch;
}

// A sizing loop that went a step too far, a size that was doubled once too often, or a tile such as 64 x 64.
bool is_just_too_large(const LaunchFacts& facts) {
    const auto block = facts.launch.block;
    const auto threads = block.volume();
    const std::uint64_t limit = facts.device.max_threads_per_block;
    const bool is_tile = block.x == block.y && block.x > 1 && std::has_single_bit(block.x);
    return threads > limit && (threads <= limit + limit / 8 || threads == 2 * limit || is_tile);
}

// People choose blocks of whole warps, while a grid is whatever the data's size makes it.
Verdict judge_swapped(const LaunchFacts& facts) {
    if (device_allows_block(facts) || facts.launch.grid.volume() % warp_size != 0 || is_just_too_large(facts))
        return pass;
    const auto launch = exchanged(facts.launch);
    const LaunchFacts other{launch, facts.kernel, facts.device};
    return device_allows_block(other) && !breaks_a_rule(other) ? broken(Stage::block) : pass;
}

Explanation explain_swapped(const LaunchFacts& facts, Measure /*measure*/) {
    const auto grid = facts.launch.grid;
    return {format("grid {} and block {} look swapped", to_text(grid), to_text(facts.launch.block)),
            {format("The block is too large, the grid would make a block of exactly {}, and the launch is legal with "
                    "the two exchanged.",
                    counted(grid.volume() / warp_size, "warp"))}};
}

Repair repair_swapped(const LaunchFacts& facts, Measure /*measure*/) {
    return {exchanged(facts.launch), format("The grid comes first: {}.", terms_of(facts).launch)};
}

}  // namespace

namespace rule {
const Rule zero_dimension{"zero-dimension", judge_zero_dimension, explain_zero_dimension, repair_zero_dimension};
const Rule grid_dimension{"grid-dimension", judge_grid_dimension, explain_grid_dimension, fit_grid};
const Rule block_dimension{"block-dimension", judge_block_dimension, explain_block_dimension, fit_block};
const Rule block_threads{"block-threads", judge_block_threads, explain_block_threads, fit_block};
const Rule swapped_grid_block{"swapped-grid-block", judge_swapped, explain_swapped, repair_swapped};
}  // namespace rule

}  // namespace launchcheck
