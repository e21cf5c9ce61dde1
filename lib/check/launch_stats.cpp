#include "check/launch_stats.h"

#include <cstdint>
#include <tuple>

#include "model/symbol.h"
#include "model/text.h"
#include "rules/effective.h"
#include "rules/occupancy.h"

namespace launchcheck {

KernelStats launch_stats(const LaunchFacts& facts) {
    const auto& [launch, kernel, device] = std::tie(facts.launch, facts.kernel, facts.device);
    const auto threads = to_dimension(effective_block(facts).volume());
    KernelStats stats{.kernel = demangled(kernel.symbol),
                      .architecture = architecture_name(device.compute_capability),
                      .registers = kernel.registers,
                      .shapes = {launch},
                      .occupancy = occupancy_after_opt_in(kernel, device, threads, launch.granted_shared())};
    stats.shapes.front().graph_node = false;
    stats.occupancy.warps_by_block_size = warps_by_block_size(kernel, device, launch.granted_shared());

    // A kernel is built for its launch bounds and opts in to just what it needs, so those would read 100% and tell
    // nothing.
    const auto by_registers = largest_block_for_registers(device, kernel.registers.value_or(0));
    stats.peaks[by_registers < device.max_threads_per_block ? "registers" : "block"] = {threads, by_registers,
                                                                                        Unit::threads};
    if (const auto shared = std::uint64_t{launch.granted_shared()} + kernel.static_shared.value_or(0); shared > 0) {
        const bool opted_in = shared > device.shared_per_block ||
                              current_dynamic_shared(kernel, device) > default_dynamic_shared(kernel, device);
        stats.peaks["shared"] = {shared, opted_in ? device.shared_per_block_opt_in : device.shared_per_block,
                                 Unit::bytes};
    }
    const auto grid = grid_in_blocks(facts);
    for (const auto axis : axes)
        stats.peaks[text("grid.{}", letter(axis))] = {grid[axis], device.max_grid[axis], Unit::blocks};
    if (launch.cooperative && device.multiprocessors)
        stats.peaks["cooperative"] = {
            grid.volume(), std::uint64_t{stats.occupancy.blocks_per_sm} * *device.multiprocessors, Unit::blocks};
    return stats;
}

}  // namespace launchcheck
