#include "dryrun/checks/grid_too_small.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <vector>

namespace launchcheck::ptx {
namespace {

// The stores of one block to buffers, by instruction.
class Stores : public Observer {
public:
    struct Store {
        std::bitset<warp_size * warp_size> threads;
        std::optional<Access> of_first_thread;
    };

    Stores(Machine& machine, Dim3 block, std::uint64_t most_steps, bool is_probe, Bits sought = 0)
        : block_{block}, sought_{sought} {
        const std::array<Observer*, 1> observers{this};
        const auto shortfall = run_block(machine, {block, observers, most_steps, Depth::addresses, is_probe}).shortfall;
        is_whole = !shortfall || shortfall->cause == Shortfall::Cause::index_from_data ||
                   shortfall->cause == Shortfall::Cause::pointer_from_memory;
    }

    void access(const Access& access) override {
        const auto& actor = access.actor;
        overruns = overruns || access.outside != 0;
        if (!access.writes || !access.area->argument) return;
        has_sought = has_sought || lanes_where(actor.lanes, [&](unsigned lane) {
                                       return sought_ - access.area->base - access.offsets[lane] < access.bytes;
                                   }) != 0;
        if (actor.block != block_) return;
        auto& store = by_instruction[actor.instruction];
        for_each_lane(actor.lanes, [&](unsigned lane) { store.threads.set(actor.warp * warp_size + lane); });
        if (actor.warp == 0 && holds(actor.lanes, 0) && !store.of_first_thread) store.of_first_thread = access;
    }

    bool makes(std::uint32_t instruction, std::uint32_t thread) const {
        const auto found = by_instruction.find(instruction);
        return found != by_instruction.end() && found->second.threads[thread];
    }

    std::size_t count() const {
        std::size_t all = 0;
        for (const auto& [instruction, store] : by_instruction) all += store.threads.count();
        return all;
    }

    std::map<std::uint32_t, Store> by_instruction;
    bool is_whole = false;
    bool overruns = false;
    bool has_sought = false;

private:
    Dim3 block_;
    Bits sought_;
};

bool is_candidate(const Stores::Store& store) {
    const auto& access = store.of_first_thread;
    return access && access->actor.is_sure() && (access->origins & origin::block) != 0 &&
           !holds(access->outside | access->wrapped, 0);
}

}  // namespace

void GridTooSmall::look_past(Axis axis, std::uint64_t most_steps) {
    const auto& launch = scene.launch;
    Dim3 past{0, 0, 0};
    past[axis] = launch.grid[axis];
    auto last = past;
    --last[axis];
    if (std::ranges::none_of(Stores{machine, past, most_steps, true}.by_instruction,
                             [](const auto& each) { return is_candidate(each.second); }))
        return;

    const Stores beyond{machine, past, most_steps, false};
    const auto stride = axis == Axis::x ? 1 : axis == Axis::y ? launch.block.x : launch.block.x * launch.block.y;
    // Triton gives each thread several elements, so there a mask may admit fewer of those, and not fewer threads. A
    // scalar that each program stores has no such mask.
    const bool is_triton = scene.program.is_triton;
    const auto last_thread = is_triton ? 0 : (launch.block[axis] - 1) * stride;
    const auto found = std::ranges::find_if(beyond.by_instruction, [&](const auto& each) {
        return is_candidate(each.second) &&
               (is_triton ? !each.second.of_first_thread->is_uniform : !each.second.threads[last_thread]);
    });
    if (!beyond.is_whole || beyond.overruns || found == beyond.by_instruction.end()) return;
    const auto& [instruction, store] = *found;
    const auto& access = *store.of_first_thread;
    for (const auto block : {last, Dim3{0, 0, 0}, last_index(launch.grid)}) {
        const Stores real{machine, block, most_steps, false, access.area->base + access.offsets[0]};
        if (!real.is_whole || real.has_sought || (is_triton && block == last && real.count() <= beyond.count()) ||
            (block == last && !(real.makes(instruction, 0) && real.makes(instruction, last_thread))))
            return;
    }
    const auto covered = std::uint64_t{launch.grid[axis]} * (is_triton ? 1 : launch.block[axis]);
    std::uint32_t admitted = 1;
    while (!is_triton && store.threads[admitted * stride]) ++admitted;
    witness =
        witness_of(is_triton ? Witness::Kind::too_few_programs : Witness::Kind::grid_too_small, access, 0, covered);
    witness->value = static_cast<std::int64_t>(covered + admitted);
    witness->axis = axis;
}

// A kernel that reads gridDim may loop over the grid.
void GridTooSmall::conclude(std::uint64_t most_steps) {
    for (const auto axis : axes) {
        if (!witness && (scene.launch.block[axis] > 1 || scene.program.is_triton) &&
            scene.program.axis_use.reads_block(axis) &&
            !holds(scene.program.grid_size_read, static_cast<unsigned>(axis)))
            look_past(axis, most_steps);
    }
}

}  // namespace launchcheck::ptx
