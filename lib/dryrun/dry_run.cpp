#include "dryrun/dry_run.h"

#include <algorithm>
#include <array>
#include <vector>

#include "dryrun/engine/engine.h"
#include "dryrun/rules/buffer_overrun.h"
#include "dryrun/rules/divergent_barrier.h"
#include "dryrun/rules/element_type.h"
#include "dryrun/rules/footprint.h"
#include "dryrun/rules/grid_too_small.h"
#include "dryrun/rules/index_overflow.h"
#include "dryrun/rules/misaligned_access.h"
#include "dryrun/rules/race.h"
#include "dryrun/rules/race_prefilter.h"
#include "dryrun/rules/shared_block_index.h"
#include "dryrun/rules/shared_overrun.h"
#include "dryrun/rules/tensor_layout.h"
#include "dryrun/rules/tensor_overrun.h"
#include "dryrun/rules/uninitialized_read.h"
#include "dryrun/rules/unwritten_buffer_read.h"
#include "dryrun/rules/warp_mask.h"

namespace launchcheck::ptx {

namespace {

// Nothing, if it turns out that addresses are not enough.
std::optional<DryRun> attempt(Machine& machine, Depth depth, std::uint64_t most_steps) {
    const auto& scene = machine.scene;
    RacePrefilter prefilter{machine};
    IndexOverflow index_overflow{machine};
    SharedOverrun shared_overrun{machine};
    SharedBlockIndex block_index{machine};
    BufferOverrun buffer_overrun{machine};
    TensorOverrun tensor_overrun{machine};
    ElementType element_type{machine};
    TensorLayout layout{machine};
    MisalignedAccess misaligned{machine};
    DivergentBarrier barrier{machine};
    WarpMask mask{machine};
    Race shared_race{machine, Space::shared};
    Race global_race{machine, Space::global};
    UninitializedRead uninitialized{machine};
    GridTooSmall too_small{machine};
    FootprintRecorder footprint{machine};
    std::vector<Observer*> observers{&index_overflow, &shared_overrun, &block_index, &buffer_overrun, &tensor_overrun,
                                     &misaligned,     &barrier,        &mask,        &footprint};
    if (!scene.arrays.empty()) observers.insert(observers.end(), {&element_type, &layout});
    depth == Depth::addresses ? observers.push_back(&prefilter)
                              : void(observers.insert(observers.end(), {&shared_race, &global_race, &uninitialized}));

    DryRun result{.is_idle = true};
    const auto block_steps =
        scene.launch.grid.volume() == cluster_size(scene.launch).volume() ? most_steps : most_steps / 2;
    run_chosen_blocks(machine, machine.steps + most_steps / 4, [&](Dim3 block) {
        auto run = run_block(machine, {block, observers, block_steps, depth});
        if (!result.gap) result.gap = run.gap;
        result.is_idle = result.is_idle && !run.may_store && !run.gap;
        return prefilter.needs_values() ? std::nullopt : std::optional{run.steps};
    });
    if (prefilter.needs_values()) return std::nullopt;

    // A check is passed over after a mistake that often leads to its own.
    const auto add = [&](RuleObserver& check, bool may_be_caused = false) {
        if (may_be_caused) return false;
        check.conclude(block_steps);
        if (check.witness) result.witnesses.push_back(*check.witness);
        if (!check.witness && check.unknown_branch != nowhere && !result.gap)
            result.gap = {Reason::branch_on_data, scene.program.location_of(check.unknown_branch)};
        return check.witness && check.witness->kind != Witness::Kind::exit_before_barrier;
    };
    add(layout, add(element_type));
    const bool overflows = add(index_overflow);
    const bool strays_in_shared = add(shared_overrun) || add(block_index);
    const bool strays_in_global = add(buffer_overrun) || add(tensor_overrun, overflows) || overflows;
    add(misaligned);
    const bool skips_barrier = add(barrier);
    const bool waits_wrongly = add(mask) || skips_barrier;
    const bool races = add(shared_race, strays_in_shared || waits_wrongly);
    add(global_race, strays_in_global || waits_wrongly);
    add(uninitialized, strays_in_shared || waits_wrongly || races);
    add(too_small);
    result.footprint = {footprint.ranges(), too_small.undone};
    return result;
}

}  // namespace

DryRun dry_run(const Scene& scene, std::uint64_t most_steps) {
    Machine machine{scene};
    auto result = attempt(machine, Depth::addresses, most_steps);
    if (!result) result = attempt(machine, Depth::values, most_steps);
    result->steps = machine.steps;
    result->thread_instructions = machine.thread_instructions;
    return *result;
}

DryRun find_use(const Scene& scene, std::span<const Extent> unwritten, std::uint64_t most_steps) {
    Machine machine{scene};
    UnwrittenBufferRead check{machine, unwritten};
    const std::array<Observer*, 1> observers{&check};
    run_chosen_blocks(machine, most_steps / 4, [&](Dim3 block) {
        return std::optional{run_block(machine, {block, observers, most_steps / 2, Depth::taints}).steps};
    });
    DryRun result{.steps = machine.steps};
    if (check.witness) result.witnesses.push_back(*check.witness);
    return result;
}

}  // namespace launchcheck::ptx
