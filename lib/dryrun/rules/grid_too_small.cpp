#include "dryrun/rules/grid_too_small.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <vector>

#include "dryrun/rules/footprint.h"
#include "model/arguments.h"
#include "ptx/dependence.h"

namespace launchcheck::ptx {
namespace {

// The stores of one block to buffers, by instruction.
class Stores : public Observer {
public:
    struct Store {
        std::bitset<warp_size * warp_size> threads;
        std::optional<Access> of_first_thread;
        Bits buffer = 0;
    };

    Stores(Machine& machine, Dim3 block, std::uint64_t most_steps, bool is_probe, std::vector<Bits> sought = {},
           Observer* other = nullptr)
        : block_{block}, sought_{std::move(sought)} {
        std::vector<Observer*> observers{this};
        if (other) observers.push_back(other);
        const auto gap = run_block(machine, {block, observers, most_steps, Depth::addresses, is_probe}).gap;
        is_whole = !gap || gap->reason == Reason::index_from_data || gap->reason == Reason::pointer_from_memory;
    }

    void access(const Access& access) override {
        const auto& actor = access.actor;
        overruns = overruns || access.outside != 0;
        if (!access.writes || !access.area->argument) return;
        for (const auto address : sought_) {
            const auto is_there = [&](unsigned lane) {
                return address - access.area->base - access.offsets[lane] < access.bytes;
            };
            has_sought = has_sought || lanes_where(actor.lanes, is_there) != 0;
        }
        if (actor.block != block_) return;
        auto& store = by_instruction[actor.instruction];
        store.buffer = access.area->base;
        for_each_lane(actor.lanes, [&](unsigned lane) { store.threads.set(actor.warp * warp_size + lane); });
        if (actor.warp == 0 && holds(actor.lanes, 0) && !store.of_first_thread) store.of_first_thread = access;
    }

    bool makes(std::uint32_t instruction, std::uint32_t thread) const {
        const auto found = by_instruction.find(instruction);
        return found != by_instruction.end() && found->second.threads[thread];
    }

    std::size_t count_to(Bits buffer) const {
        std::size_t all = 0;
        for (const auto& [instruction, store] : by_instruction)
            all += store.buffer == buffer ? store.threads.count() : 0;
        return all;
    }

    std::map<std::uint32_t, Store> by_instruction;
    bool is_whole = false;
    bool overruns = false;
    bool has_sought = false;

private:
    Dim3 block_;
    std::vector<Bits> sought_;
};

bool is_candidate(const Stores::Store& store) {
    const auto& access = store.of_first_thread;
    return access && access->actor.is_sure() && (access->origins & origin::block) != 0 &&
           !holds(access->outside | access->wrapped, 0);
}

Dim3 block_along(Axis axis, std::uint32_t index) {
    Dim3 block{0, 0, 0};
    block[axis] = index;
    return block;
}

// The blocks of the grid that may write what a block past it would. Where the grid has another axis, the bytes past the
// end of one row are often the start of the next.
std::vector<Dim3> likely_writers(Dim3 grid, Axis axis) {
    std::vector blocks{block_along(axis, grid[axis] - 1), Dim3{0, 0, 0}, last_index(grid)};
    for (const auto other : axes) {
        if (other != axis && grid[other] > 1) blocks.push_back(block_along(other, 1));
    }
    return blocks;
}

// From one thread's number to that of the next along the axis.
std::uint32_t thread_stride(Dim3 block, Axis axis) {
    return axis == Axis::x ? 1 : axis == Axis::y ? block.x : block.x * block.y;
}

}  // namespace

// Nothing, unless the kernel's checks stop the store before its buffer ends.
std::optional<std::uint32_t> GridTooSmall::blocks_admitted(Axis axis, std::uint32_t instruction,
                                                           std::uint64_t most_steps) {
    constexpr std::uint32_t most_blocks = 1U << 30;
    const auto last_step = machine.steps + most_steps / 2;
    auto admitted = scene.launch.grid[axis];
    std::optional<std::uint32_t> refused;
    while (!refused || *refused - admitted > 1) {
        if (admitted >= most_blocks || machine.steps >= last_step) return std::nullopt;
        const auto index = refused ? admitted + (*refused - admitted) / 2 : 2 * admitted;
        const Stores probe{machine, block_along(axis, index), most_steps, true};
        if (probe.overruns) return std::nullopt;
        probe.makes(instruction, 0) ? void(admitted = index) : void(refused = index);
    }
    return refused;
}

void GridTooSmall::look_further(Axis axis, const Access& first_store, std::uint64_t most_steps) {
    const auto& launch = scene.launch;
    const auto instruction = first_store.actor.instruction;
    const auto check = bounds_check_of(scene.program, instruction);
    if (undone || first_store.reads || !check || !check->exists || check->unchecked.reads_block(axis)) return;
    const auto blocks = blocks_admitted(axis, instruction, most_steps);
    if (!blocks) return;
    FootprintRecorder footprint{machine};
    const Stores first{machine, block_along(axis, launch.grid[axis]), most_steps, false, {}, &footprint};
    const Stores last{machine, block_along(axis, *blocks - 1), most_steps, false, {}, &footprint};
    const auto ranges = footprint.ranges();
    const auto range = std::ranges::find_if(ranges, [&](const AccessRange& each) {
        return each.access_kind == AccessKind::writes && each.pointer == first_store.area->argument;
    });
    if (first.overruns || last.overruns || !last.makes(instruction, 0) || range == ranges.end()) return;

    const auto pointer = *Arguments{{}, scene.arguments}.word_at(range->pointer);
    const std::vector<Bits> ends{pointer + range->lowest.distance, pointer + range->highest.distance};
    for (const auto block : likely_writers(launch.grid, axis)) {
        const Stores real{machine, block, most_steps, false, ends};
        if (!real.is_whole || real.has_sought) return;
    }
    const bool is_triton = scene.program.is_triton;
    const std::uint64_t side = is_triton ? 1 : launch.block[axis];
    std::uint32_t in_last = 1;
    while (in_last < side && last.makes(instruction, in_last * thread_stride(launch.block, axis))) ++in_last;
    undone = {witness_of(is_triton ? Witness::Kind::too_few_programs : Witness::Kind::grid_too_small, first_store, 0,
                         launch.grid[axis] * side),
              *blocks, *range};
    undone->witness.value = static_cast<std::int64_t>((*blocks - 1) * side + in_last);
    undone->witness.axis = axis;
}

void GridTooSmall::look_past(Axis axis, std::uint64_t most_steps) {
    const auto& launch = scene.launch;
    const auto past = block_along(axis, launch.grid[axis]);
    const auto last = block_along(axis, launch.grid[axis] - 1);
    const Stores probe{machine, past, most_steps, true};
    const auto first =
        std::ranges::find_if(probe.by_instruction, [](const auto& each) { return is_candidate(each.second); });
    if (first == probe.by_instruction.end()) return;
    look_further(axis, *first->second.of_first_thread, most_steps);
    if (launch.block[axis] == 1 && !scene.program.is_triton) return;

    const Stores beyond{machine, past, most_steps, false};
    const auto stride = thread_stride(launch.block, axis);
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
    const auto buffer = access.area->base;
    for (const auto block : likely_writers(launch.grid, axis)) {
        const Stores real{machine, block, most_steps, false, {buffer + access.offsets[0]}};
        if (!real.is_whole || real.has_sought) return;
        if (block != last) continue;
        if (!real.makes(instruction, 0) || !real.makes(instruction, last_thread)) return;
        // The last program may store more elsewhere, such as a final state.
        if (is_triton && real.count_to(buffer) <= beyond.count_to(buffer)) return;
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
        if (!witness && scene.program.axis_use.reads_block(axis) &&
            !holds(scene.program.grid_size_read, static_cast<unsigned>(axis)))
            look_past(axis, most_steps);
    }
}

}  // namespace launchcheck::ptx
