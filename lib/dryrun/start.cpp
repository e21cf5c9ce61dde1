#include "dryrun/start.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "dryrun/engine.h"

namespace launchcheck::ptx {
namespace {

Dim3 next_index(Dim3 size, Dim3 index) {
    if (index.x + 1 < size.x) return {index.x + 1, index.y, index.z};
    return index.y + 1 < size.y ? Dim3{0, index.y + 1, index.z} : Dim3{0, 0, index.z + 1};
}

void set_special(const Launch& launch, const Warp& warp, const Special& special, Value& value) {
    const auto axis = special.axis;
    const auto block = warp.block->index;
    const auto cluster = cluster_size(launch);
    const auto set = [&](Bits number, std::uint8_t origins = 0) {
        value.set(number);
        value.origins = origins;
    };
    const auto by_lane = [&](auto of_lane, std::uint8_t origins = origin::thread | origin::not_linear) {
        value.state() = {.known = all_lanes, .vague = 0, .origins = origins, .is_uniform = false};
        for (unsigned lane = 0; lane < warp_size; ++lane) value.bits[lane] = of_lane(lane);
        value.unify(warp.alive);
    };
    const auto in_cluster = [&](Axis each) { return block[each] % cluster[each]; };
    using Kind = Special::Kind;
    switch (special.kind) {
        case Kind::thread:
            return by_lane(
                [&, next = index_in(launch.block, warp.index * warp_size)](unsigned /*lane*/) mutable {
                    return std::exchange(next, next_index(launch.block, next))[axis];
                },
                origin::thread);
        case Kind::block:
            return set(block[axis], origin::block);
        case Kind::block_size:
            return set(launch.block[axis]);
        case Kind::grid_size:
            return set(launch.grid[axis]);
        case Kind::cluster:
            return set(block[axis] / cluster[axis], origin::block);
        case Kind::clusters:
            return set(launch.grid[axis] / cluster[axis]);
        case Kind::block_in_cluster:
            return set(in_cluster(axis), origin::block | origin::not_linear);
        case Kind::cluster_size:
            return set(cluster[axis]);
        case Kind::rank:
            return set((in_cluster(Axis::z) * cluster.y + in_cluster(Axis::y)) * cluster.x + in_cluster(Axis::x),
                       origin::block | origin::not_linear);
        case Kind::ranks:
            return set(cluster.volume());
        case Kind::dynamic_shared:
            return set(launch.granted_shared());
        case Kind::lane:
            return by_lane([](unsigned lane) { return lane; });
        case Kind::lanes_equal:
            return by_lane(only);
        case Kind::lanes_below:
            return by_lane([](unsigned lane) { return only(lane) - 1; });
        case Kind::lanes_up_to:
            return by_lane([](unsigned lane) { return 2 * only(lane) - 1; });
        case Kind::lanes_above:
            return by_lane([](unsigned lane) { return ~(2 * only(lane) - 1); });
        case Kind::lanes_from:
            return by_lane([](unsigned lane) { return ~(only(lane) - 1); });
    }
}

const std::vector<Value>& constants_for(Machine& machine, std::uint32_t rank) {
    if (rank < machine.constants.size()) return machine.constants[rank];
    auto& constants = machine.constants.emplace_back(machine.program.constants.size());
    for (std::size_t i = 0; i < constants.size(); ++i) {
        const auto& [number, variable, is_workspace] = machine.program.constants[i];
        if (is_workspace) constants[i].origins = origin::workspace;
        if (!number) continue;
        const auto index = variable == nowhere ? std::uint16_t{0} : Areas::of_variable(variable);
        const auto& area = machine.areas[index];
        constants[i].set(area.base + *number + (area.space == Space::shared ? Bits{rank} << rank_shift : 0));
        constants[i].area = index;
    }
    machine.steps += constants.size();
    return constants;
}

// It keeps the memory that the warp had in the last run.
void start_warp(Machine& machine, Warp& warp, Block& block, std::uint32_t index, Lanes alive) {
    const auto& program = machine.program;
    warp = {.block = &block,
            .constants = constants_for(machine, block.rank).data(),
            .index = index,
            .group_index = to_dimension(&warp - machine.warps.data()),
            .alive = alive,
            .registers = std::move(warp.registers),
            .loops = std::move(warp.loops)};
    warp.loops.resize(program.loops.size());
    for (auto& history : warp.loops) history.rounds.clear();
    if (alive == 0) return;
    warp.registers.resize(program.registers);
    for (auto& reg : warp.registers) reg.reset();
    for (const auto& special : program.specials)
        set_special(machine.scene.launch, warp, special, warp.registers[special.operand.index]);
    warp.ready.push_back({alive, program.functions[0].entry});
}

}  // namespace

Machine::Machine(const Scene& its_scene) : scene{its_scene}, program{scene.program}, areas{scene} {}

bool start_blocks(Machine& machine, Dim3 block, bool is_probe) {
    constexpr std::uint64_t most_warps = 512;
    constexpr std::uint64_t most_registers = 1 << 18;
    const auto& launch = machine.scene.launch;
    const auto cluster = is_probe ? Dim3{} : cluster_size(launch);
    const auto threads = is_probe ? std::min<std::uint64_t>(launch.block.volume(), warp_size) : launch.block.volume();
    const auto warps = divide_up(threads, warp_size);
    const auto all_warps = saturating_product(warps, cluster.volume());
    if (warps == 0 || warps > warp_size || all_warps > most_warps) return false;
    const auto registers = all_warps * (machine.program.registers + machine.program.loops.size());
    const auto cost = 8 * all_warps + registers / 4 + cluster.volume() * machine.areas.shared_bytes() / 1024;
    if (registers > most_registers || machine.steps + cost >= machine.last_step) return false;
    machine.steps += cost;

    machine.blocks.resize(cluster.volume());
    machine.warps.resize(std::max(all_warps, machine.warps.size()));
    std::vector<Dim3> indices;
    for (std::uint32_t rank = 0; rank < machine.blocks.size(); ++rank) {
        auto index = index_in(cluster, rank);
        for (const auto axis : axes) index[axis] += block[axis] - block[axis] % cluster[axis];
        indices.push_back(index);
        auto& each = machine.blocks[rank];
        each = {index, rank, {&machine.warps[rank * warps], warps}, std::move(each.shared)};
        each.shared.reset(machine.areas.shared_bytes());
        if (threads != launch.block.volume() || cluster != cluster_size(launch)) each.lose_track();
        for (std::uint32_t i = 0; i < warps; ++i)
            start_warp(machine, each.warps[i], each, i, lanes_of_warp(threads, i));
    }
    for (auto& spare : std::span{machine.warps}.subspan(all_warps)) start_warp(machine, spare, machine.blocks[0], 0, 0);
    machine.order.begin(to_dimension(all_warps), machine.program.has_lanes_in_step);
    machine.cluster_clocks = {};
    machine.marks.clear();
    machine.wraps.clear();
    machine.tell(&Observer::begin, std::span<const Dim3>{indices});
    return true;
}

}  // namespace launchcheck::ptx
