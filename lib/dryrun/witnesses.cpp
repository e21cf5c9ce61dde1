#include "dryrun/witnesses.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "dryrun/liveness.h"
#include "dryrun/sample.h"

namespace launchcheck::ptx {
namespace {

using Kind = Witness::Kind;
using Found = std::optional<Witness>;

bool is_in(const Access& access, Region::Kind kind) {
    return access.address.known && access.address.region.kind == kind;
}

std::int64_t shared_offset(const Access& access) {
    return static_cast<std::int64_t>(access.address.bits - shared_base);
}

bool fits(std::int64_t offset, std::uint32_t bytes, std::uint64_t size) {
    return offset >= 0 && static_cast<std::uint64_t>(offset) + bytes <= size;
}

// The allocation that the access's argument points into.
Extent buffer_of(const Scene& scene, const Access& access) {
    std::uint64_t pointer = 0;
    std::memcpy(&pointer, &scene.arguments[access.address.region.index], sizeof pointer);
    return scene.find_allocation(pointer).value_or(Extent{});
}

std::int64_t offset_in(Extent buffer, const Access& access) {
    return static_cast<std::int64_t>(access.address.bits - buffer.base);
}

std::string memory_of(const Scene& scene, Region region) {
    if (region.kind == Region::Kind::shared) return scene.program.shared[region.index].name;
    const auto& parameters = scene.program.parameters;
    std::uint32_t index = 0;
    while (index + 1 < parameters.size() && parameters[index + 1].offset <= region.index) ++index;
    return to_text(Arguments::Word{index, region.index - parameters[index].offset, parameters[index].size});
}

Witness witness_of(Kind kind, const Scene& scene, const ThreadRun& run, const Access& access, std::int64_t value,
                   std::uint64_t other) {
    return {kind,
            run.id,
            scene.program.location_of(*access.instruction),
            value,
            static_cast<std::int64_t>(other),
            memory_of(scene, access.address.region),
            access.writes,
            access.bytes};
}

// A hash also multiplies an index until it wraps, and may be compared with a threshold, but by far more than a stride.
Found index_overflow(const Sample& sample) {
    constexpr std::uint64_t largest_stride = 1024;
    const auto& scene = sample.scene();
    const auto threads = saturating_product(scene.launch.grid.volume(), scene.launch.block.volume());
    for (const auto* run : sample.threads()) {
        auto wraps = run->compared_wraps;
        std::erase_if(wraps, [&](const Wrap& wrap) { return wrap.meant / threads > largest_stride; });
        for (const auto& access : run->accesses) {
            if (is_in(access, Region::Kind::buffer) && access.address.wrap.at) wraps.push_back(access.address.wrap);
        }
        if (!wraps.empty())
            return Witness{Kind::index_overflow, run->id, scene.program.location_of(*wraps[0].at), wraps[0].meant,
                           wraps[0].seen};
    }
    return std::nullopt;
}

// The furthest, since that tells how much is needed.
Found shared_overrun(const Sample& sample) {
    const auto& scene = sample.scene();
    Found found;
    for (const auto* run : sample.threads()) {
        for (const auto& access : run->accesses) {
            if (!is_in(access, Region::Kind::shared)) continue;
            const auto declared = scene.program.shared[access.address.region.index].size;
            const auto size = declared.value_or(scene.launch.granted_shared());
            const auto offset = shared_offset(access);
            if (fits(offset, access.bytes, size) ||
                (found && offset - static_cast<std::int64_t>(size) <= found->value - found->other))
                continue;
            found = witness_of(declared ? Kind::shared_overrun : Kind::dynamic_shared_overrun, scene, *run, access,
                               offset, size);
        }
    }
    return found;
}

// Only a write counts: a block may well read its own entry of a table that it has loaded whole.
Found shared_block_index(Sample& sample) {
    const auto& scene = sample.scene();
    std::map<const Instruction*, std::int64_t> first_offsets;
    for (const auto& access : sample.run({}).accesses) {
        if (is_in(access, Region::Kind::shared) && access.writes)
            first_offsets.try_emplace(access.instruction, shared_offset(access));
    }
    const auto& run = sample.run({last_index(scene.launch.grid)});
    for (const auto& access : run.accesses) {
        const auto first = first_offsets.extract(access.instruction);
        if (!first || !is_in(access, Region::Kind::shared) || !access.address.by_block || !access.address.is_linear)
            continue;
        const auto growth = shared_offset(access) - first.mapped();
        if (growth > 0)
            return witness_of(Kind::shared_block_index, scene, run, access, shared_offset(access), first.mapped());
    }
    return std::nullopt;
}

Found buffer_overrun(const Sample& sample) {
    const auto& scene = sample.scene();
    std::set<std::uint32_t> used_in_bounds;
    std::map<std::uint32_t, Witness> into_another;
    for (const auto* run : sample.threads()) {
        for (const auto& access : run->accesses) {
            if (!is_in(access, Region::Kind::buffer) || access.address.wrap.at) continue;
            const auto buffer = buffer_of(scene, access);
            const auto argument = access.address.region.index;
            const auto offset = offset_in(buffer, access);
            if (fits(offset, access.bytes, buffer.size)) {
                used_in_bounds.insert(argument);
            } else if (!scene.find_allocation(access.address.bits + access.bytes - 1) ||
                       !scene.find_allocation(access.address.bits)) {
                return witness_of(Kind::buffer_overrun, scene, *run, access, offset, buffer.size);
            } else if (!into_another.contains(argument)) {
                into_another[argument] =
                    witness_of(Kind::buffer_overrun_into_another, scene, *run, access, offset, buffer.size);
            }
        }
    }
    // A pointer that is only a base for offsets may lie in any allocation.
    for (const auto& [argument, witness] : into_another) {
        if (used_in_bounds.contains(argument)) return witness;
    }
    return std::nullopt;
}

// The GPU counts arrivals, wherever in the code they are.
Found divergent_barrier(const Sample& sample) {
    Found found;
    for (const auto* skipper : sample.threads()) {
        for (const auto* waiter : sample.threads()) {
            if (!skipper->finished || waiter->id.block != skipper->id.block ||
                waiter->barriers.size() <= skipper->barriers.size())
                continue;
            const std::size_t alike =
                std::ranges::mismatch(skipper->decisions, waiter->decisions).in1 - skipper->decisions.begin();
            const bool goes_on = !skipper->accesses.empty() && skipper->accesses.back().decisions > alike;
            if (found && !goes_on) continue;
            const auto* barrier = waiter->barriers[std::ranges::mismatch(skipper->barriers, waiter->barriers).in1 -
                                                   skipper->barriers.begin()];
            found = {.kind = goes_on ? Kind::divergent_barrier : Kind::exit_before_barrier,
                     .thread = skipper->id,
                     .location = sample.scene().program.location_of(*barrier),
                     .other_thread = waiter->id.thread};
            if (goes_on) return found;
        }
    }
    return found;
}

const Access* access_by(const ThreadRun& run, const Instruction* instruction) {
    const auto found = std::ranges::find(run.accesses, instruction, &Access::instruction);
    return found == run.accesses.end() ? nullptr : &*found;
}

bool is_written_by_launch(const Sample& sample, std::uint64_t address) {
    return std::ranges::any_of(sample.threads(), [&](const ThreadRun* run) {
        // One that was not followed to its end may come to it yet.
        return !run->finished || std::ranges::any_of(run->accesses, [&](const Access& each) {
            return each.writes && each.address.bits == address;
        });
    });
}

// In the block past the grid, the first thread would make a write that the last would not, though the grid's last does.
Found grid_too_small(Sample& sample, Axis axis) {
    const auto& scene = sample.scene();
    const auto& launch = scene.launch;
    if (launch.block[axis] == 1) return std::nullopt;
    ThreadId first;
    first.block[axis] = launch.grid[axis];
    auto last = first;
    last.thread[axis] = launch.block[axis] - 1;
    auto last_real = last;
    --last_real.block[axis];
    auto first_real = first;
    --first_real.block[axis];
    for (const auto& access : sample.run(first).accesses) {
        if (!access.writes || !is_in(access, Region::Kind::buffer) || !access.address.by_block ||
            access.address.wrap.at)
            continue;
        const auto makes_it = [&](const ThreadRun& run) { return access_by(run, access.instruction) != nullptr; };
        if (!sample.run(last).finished || makes_it(sample.run(last)) || !makes_it(sample.run(last_real)) ||
            !makes_it(sample.run(first_real)))
            continue;
        const auto buffer = buffer_of(scene, access);
        if (!fits(offset_in(buffer, access), access.bytes, buffer.size) || reads_grid_size(scene.program, axis) ||
            is_written_by_launch(sample, access.address.bits))
            break;
        const auto covered = std::uint64_t{launch.grid[axis]} * launch.block[axis];
        const auto admitted = covered + sample.last_of(first, &ThreadId::thread, axis, makes_it).thread[axis] + 1;
        auto witness = witness_of(Kind::grid_too_small, scene, sample.run(first), access,
                                  static_cast<std::int64_t>(admitted), covered);
        witness.axis = axis;
        witness.buffer = buffer;
        return witness;
    }
    return std::nullopt;
}

}  // namespace

DryRun dry_run(const Scene& scene) {
    Sample sample{scene};
    DryRun result{.is_idle = std::ranges::all_of(
                      sample.threads(), [](const ThreadRun* run) { return run->finished && !run->may_store; })};
    const auto add = [&](const Found& found) {
        if (found) result.witnesses.push_back(*found);
        return found.has_value();
    };
    add(index_overflow(sample));
    if (!add(shared_overrun(sample))) add(shared_block_index(sample));
    add(buffer_overrun(sample));
    add(divergent_barrier(sample));
    for (const auto axis : axes) {
        if (add(grid_too_small(sample, axis))) break;
    }
    return result;
}

}  // namespace launchcheck::ptx
