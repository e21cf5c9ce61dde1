#include "limits/occupancy.h"

#include <tuple>

#include "limits/effective.h"
#include "model/symbol.h"
#include "model/text.h"

namespace launchcheck {
namespace {

constexpr std::nullopt_t none = std::nullopt;

// Newest first. A row holds up to the one above it. From 3.0 on, the tests hold it to the toolkit's cuda_occupancy.h.
// clang-format off
constexpr auto architectures = std::to_array<Architecture>({
    // since  by block  register unit  warp unit  partitions  shared unit  barriers  cluster
    {{12, 0}, false,    256,           4,         4,          128,         24,       none},
    {{11, 0}, false,    256,           4,         4,          128,         24,       8},
    {{10, 7}, false,    256,           4,         4,          128,         16,       none},
    {{10, 3}, false,    256,           4,         4,          128,         32,       none},
    {{10, 1}, false,    256,           4,         4,          128,         24,       8},
    {{9, 0},  false,    256,           4,         4,          128,         64,       16},
    {{8, 0},  false,    256,           4,         4,          128,         none,     none},
    {{6, 1},  false,    256,           4,         4,          256,         none,     none},
    {{6, 0},  false,    256,           4,         2,          256,         none,     none},
    {{3, 0},  false,    256,           4,         4,          256,         none,     none},
    {{2, 0},  false,    64,            2,         2,          128,         none,     none},
    {{1, 2},  true,     512,           2,         1,          512,         none,     none},
    {{0, 0},  true,     256,           2,         1,          512,         none,     none},
});
// clang-format on

std::optional<std::uint64_t> blocks_by_registers(const Kernel& kernel, const Device& device, std::uint32_t threads) {
    if (kernel.registers.value_or(0) == 0) return std::nullopt;
    if (threads > largest_block_for_registers(device, *kernel.registers)) return 0;
    const auto& architecture = architecture_of(device);
    const auto demand = register_demand(device, *kernel.registers, threads);
    if (architecture.registers_by_block) return device.registers_per_sm / demand.total;
    const auto warps_per_partition = device.registers_per_sm / architecture.register_partitions / demand.per_warp;
    return warps_per_partition * architecture.register_partitions / demand.warps;
}

std::optional<std::uint64_t> blocks_by_shared_memory(const Device& device, std::uint64_t footprint) {
    if (footprint == 0) return std::nullopt;
    if (footprint > std::uint64_t{device.shared_per_block_opt_in} + device.reserved_shared_per_block) return 0;
    return device.shared_per_sm / round_up(footprint, architecture_of(device).shared_unit);
}

std::optional<std::uint64_t> blocks_by_barriers(const Kernel& kernel, const Device& device) {
    const auto available = architecture_of(device).barriers_per_sm;
    if (!available || kernel.barriers.value_or(0) == 0) return std::nullopt;
    return *available / *kernel.barriers;
}

}  // namespace

const Architecture& architecture_of(const Device& device) {
    return *std::ranges::find_if(architectures,
                                 [&](const auto& row) { return row.since <= device.compute_capability; });
}

RegisterDemand register_demand(const Device& device, std::uint32_t registers, std::uint32_t threads) {
    const auto& architecture = architecture_of(device);
    RegisterDemand demand;
    demand.warps = divide_up(threads, warp_size);
    demand.counted_warps = round_up(demand.warps, architecture.warp_unit);
    demand.per_warp = std::uint64_t{registers} * warp_size;
    if (!architecture.registers_by_block) demand.per_warp = round_up(demand.per_warp, architecture.register_unit);
    demand.total = demand.counted_warps * demand.per_warp;
    if (architecture.registers_by_block) demand.total = round_up(demand.total, architecture.register_unit);
    return demand;
}

std::uint32_t largest_block_for_registers(const Device& device, std::uint32_t registers) {
    if (registers == 0) return device.max_threads_per_block;
    if (registers > device.registers_per_thread.value_or(registers)) return 0;
    const auto warp_unit = architecture_of(device).warp_unit;
    const auto warps = register_budget(device) / register_demand(device, registers, warp_size).per_warp;
    return std::min(device.max_threads_per_block, to_dimension(warps / warp_unit * warp_unit * warp_size));
}

std::uint32_t largest_block(const Kernel& kernel, const Device& device) {
    const auto by_registers = largest_block_for_registers(device, kernel.registers.value_or(0));
    return std::min(by_registers, kernel.launch_bounds.value_or(by_registers));
}

Occupancy occupancy_for_footprint(const Kernel& kernel, const Device& device, std::uint32_t threads,
                                  std::uint64_t shared_footprint) {
    const auto warps = to_dimension(divide_up(threads, warp_size));
    Occupancy result{.blocks_per_sm = device.max_blocks_per_sm,
                     .max_warps_per_sm = device.max_threads_per_sm / warp_size};
    const auto limit = [&](Resource resource, std::optional<std::uint64_t> blocks) {
        if (!blocks) return;
        result.allowed[static_cast<int>(resource)] = to_dimension(*blocks);
        result.blocks_per_sm = std::min(result.blocks_per_sm, to_dimension(*blocks));
    };
    if (threads == 0 || threads > device.max_threads_per_block) {
        limit(Resource::warps, 0);
        return result;
    }
    limit(Resource::warps, result.max_warps_per_sm / warps);
    limit(Resource::blocks, device.max_blocks_per_sm);
    limit(Resource::registers, blocks_by_registers(kernel, device, threads));
    limit(Resource::shared_memory, blocks_by_shared_memory(device, shared_footprint));
    limit(Resource::barriers, blocks_by_barriers(kernel, device));
    result.warps_per_sm = result.blocks_per_sm * warps;
    return result;
}

Occupancy occupancy_after_opt_in(const Kernel& kernel, const Device& device, std::uint32_t threads,
                                 std::uint32_t dynamic_shared) {
    const auto fixed = std::uint64_t{kernel.static_shared.value_or(0)} + device.reserved_shared_per_block;
    return occupancy_for_footprint(kernel, device, threads, fixed + dynamic_shared);
}

std::vector<std::uint32_t> warps_by_block_size(const Kernel& kernel, const Device& device,
                                               std::uint32_t dynamic_shared) {
    constexpr std::uint32_t most_warps = 64;  // A typed device may claim any size.
    std::vector<std::uint32_t> warps(std::min(device.max_threads_per_block / warp_size, most_warps));
    for (std::uint32_t i = 0; i < warps.size(); ++i) {
        const auto threads = (i + 1) * warp_size;
        const bool is_allowed = kernel.required_block ? round_up(kernel.required_block->volume(), warp_size) == threads
                                                      : threads - warp_size < largest_block(kernel, device);
        if (is_allowed) warps[i] = occupancy_after_opt_in(kernel, device, threads, dynamic_shared).warps_per_sm;
    }
    return warps;
}

Occupancy occupancy(const Kernel& kernel, const Device& device, std::uint32_t threads, std::uint32_t dynamic_shared) {
    if (dynamic_shared > std::max(current_dynamic_shared(kernel, device), default_dynamic_shared(kernel, device))) {
        return occupancy_for_footprint(kernel, device, threads, uncountable);
    }
    return occupancy_after_opt_in(kernel, device, threads, dynamic_shared);
}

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
        stats.peaks[format("grid.{}", letter(axis))] = {grid[axis], device.max_grid[axis], Unit::blocks};
    if (launch.cooperative && device.multiprocessors)
        stats.peaks["cooperative"] = {
            grid.volume(), std::uint64_t{stats.occupancy.blocks_per_sm} * *device.multiprocessors, Unit::blocks};
    return stats;
}

}  // namespace launchcheck
