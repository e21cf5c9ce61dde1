// The limits that a kernel puts on its block. A block that the device refuses is not held against them as well.

#include "model/text.h"
#include "rules/arithmetic.h"
#include "rules/effective.h"
#include "rules/occupancy.h"
#include "rules/reshape.h"
#include "rules/table.h"

namespace launchcheck {
namespace {

constexpr std::string_view image = "the kernel's binary";

// required-block

Verdict judge_required_block(const LaunchFacts& facts) {
    const auto& required = facts.kernel.required_block;
    if (!required) return facts.kernel.image_read ? pass : lacks(image);
    if (!device_allows_block(facts) || effective_block(facts) == *required) return pass;
    return broken(Stage::block, facts.launch.block.volume(), required->volume(), Unit::threads);
}

Explanation explain_required_block(const LaunchFacts& facts, Measure measure) {
    Explanation result{text("the block is {}, but this kernel requires {}", to_text(facts.launch.block),
                            to_text(*facts.kernel.required_block)),
                       {"It was compiled for that one block, by __block_size__ or .reqntid."}};
    if (measure.value == measure.limit) result.notes.emplace_back("The shape must match, not only the thread count.");
    return result;
}

// launch-bounds

Verdict judge_launch_bounds(const LaunchFacts& facts) {
    const auto& bounds = facts.kernel.launch_bounds;
    if (!bounds) return facts.kernel.image_read ? pass : lacks(image);
    if (!device_allows_block(facts)) return pass;
    return at_most(Stage::block, facts.launch.block.volume(), *bounds, Unit::threads);
}

Explanation explain_launch_bounds(const LaunchFacts& facts, Measure measure) {
    return {text("a block of {} threads is over this kernel's launch bounds of {}", measure.value, measure.limit),
            {text("{}. The GPU allows {}, but the kernel was compiled with __launch_bounds__({}) or .maxntid.",
                  product_of(facts.launch.block), facts.device.max_threads_per_block, measure.limit)}};
}

// registers

Verdict judge_registers(const LaunchFacts& facts) {
    const auto& registers = facts.kernel.registers;
    if (!registers) return lacks("the kernel's register count");
    if (const auto limit = facts.device.registers_per_thread; limit && *registers > *limit) {
        return broken(Stage::registers, *registers, *limit, Unit::registers);
    }
    // The compiler chose the register count to suit the declared block, so beyond that it is no cause of its own.
    if (!device_allows_block(facts) || judge_launch_bounds(facts).is_broken() ||
        judge_required_block(facts).is_broken()) {
        return pass;
    }
    return at_most(Stage::registers, effective_block(facts).volume(),
                   largest_block_for_registers(facts.device, *registers), Unit::threads);
}

Explanation explain_registers(const LaunchFacts& facts, Measure measure) {
    const auto registers = *facts.kernel.registers;
    if (measure.unit == Unit::registers) {
        return {text("{} registers a thread are over this GPU's limit of {}", registers, measure.limit),
                {"A kernel that was compiled for this GPU cannot have so many."}};
    }
    const auto demand = register_demand(facts.device, registers, to_dimension(measure.value));
    return {text("a block of {} threads is over the limit of {} for a kernel with {} registers a thread", measure.value,
                 measure.limit, registers),
            {text("Registers are handed out in rounded units: {} threads are {}{}, at {} registers each. That needs "
                  "{}, and a block can have {}.",
                  measure.value, counted(demand.warps, "warp"),
                  demand.counted_warps == demand.warps ? "" : text(", which count as {}", demand.counted_warps),
                  demand.per_warp, demand.total, register_budget(facts.device))}};
}

Repair repair_registers(const LaunchFacts& facts, Measure measure) {
    if (measure.unit == Unit::registers) return {facts.launch, "Compile the kernel for this GPU."};
    auto repair = fit_block(facts, measure);
    repair.advice += text(" To keep the block instead, compile with __launch_bounds__({}).", measure.value);
    return repair;
}

}  // namespace

namespace rule {
const Rule required_block{"required-block", judge_required_block, explain_required_block, fit_block};
const Rule launch_bounds{"launch-bounds", judge_launch_bounds, explain_launch_bounds, fit_block};
const Rule registers{"registers", judge_registers, explain_registers, repair_registers};
}  // namespace rule

}  // namespace launchcheck
