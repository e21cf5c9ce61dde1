// The limits that a kernel puts on its block and its arguments. A block that the device refuses is not held against the
// kernel's limits as well.

#include "limits/effective.h"
#include "limits/occupancy.h"
#include "limits/table.h"

namespace launchcheck {
namespace {

constexpr std::string_view of_binary = "the kernel's binary";

// required-block

Verdict judge_required_block(const LaunchFacts& facts) {
    const auto& required = facts.kernel.required_block;
    if (!required) return facts.kernel.image_read ? pass : lacks(of_binary);
    if (!device_allows_block(facts) || effective_block(facts) == *required) return pass;
    return broken(Stage::block, facts.launch.block.volume(), required->volume(), Unit::threads);
}

Explanation explain_required_block(const LaunchFacts& facts, Measure measure) {
    Explanation result{format("the block is {}, but this kernel requires {}", to_text(facts.launch.block),
                              to_text(*facts.kernel.required_block)),
                       {"It was compiled for that one block, by __block_size__ or .reqntid."}};
    if (measure.value == measure.limit) result.notes.emplace_back("The shape must match, not only the thread count.");
    return result;
}

// launch-bounds

Verdict judge_launch_bounds(const LaunchFacts& facts) {
    const auto& bounds = facts.kernel.launch_bounds;
    if (!bounds) return facts.kernel.image_read ? pass : lacks(of_binary);
    if (!device_allows_block(facts)) return pass;
    return at_most(Stage::block, facts.launch.block.volume(), *bounds, Unit::threads);
}

Explanation explain_launch_bounds(const LaunchFacts& facts, Measure measure) {
    return {format("a block of {} threads is over this kernel's launch bounds of {}", measure.value, measure.limit),
            {format("{}. The GPU allows {}, but the kernel was compiled with __launch_bounds__({}) or .maxntid.",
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
    if (!device_allows_block(facts) || judge_launch_bounds(facts).is_broken || judge_required_block(facts).is_broken) {
        return pass;
    }
    return at_most(Stage::registers, effective_block(facts).volume(),
                   largest_block_for_registers(facts.device, *registers), Unit::threads);
}

Explanation explain_registers(const LaunchFacts& facts, Measure measure) {
    const auto registers = *facts.kernel.registers;
    if (measure.unit == Unit::registers) {
        return {format("{} registers a thread are over this GPU's limit of {}", registers, measure.limit),
                {"A kernel that was compiled for this GPU cannot have so many."}};
    }
    const auto demand = register_demand(facts.device, registers, to_dimension(measure.value));
    return {format("a block of {} threads is over the limit of {} for a kernel with {} registers a thread",
                   measure.value, measure.limit, registers),
            {format("Registers are handed out in rounded units: {} threads are {}{}, at {} registers each. That needs "
                    "{}, and a block can have {}.",
                    measure.value, counted(demand.warps, "warp"),
                    demand.counted_warps == demand.warps ? "" : format(", which count as {}", demand.counted_warps),
                    demand.per_warp, demand.total, register_budget(facts.device))}};
}

Repair repair_registers(const LaunchFacts& facts, Measure measure) {
    if (measure.unit == Unit::registers) return {facts.launch, "Compile the kernel for this GPU."};
    auto repair = fit_block(facts, measure);
    repair.advice += format(" To keep the block instead, compile with __launch_bounds__({}).", measure.value);
    return repair;
}

// parameters

Verdict judge_parameters(const LaunchFacts& facts) {
    if (!facts.passing) return pass;
    const auto& [in_list, null_in_list, packed_bytes] = *facts.passing;
    if ((in_list && packed_bytes) || null_in_list) return broken(Stage::arguments);
    if (in_list) return pass;
    if (!facts.kernel.parameters) return lacks("the kernel's parameters");
    const auto needed = parameter_bytes(*facts.kernel.parameters);
    const auto given = packed_bytes.value_or(0);
    if (is_whole_buffer(given, *facts.kernel.parameters)) return pass;
    auto verdict = broken(given == 0 || given > needed ? Stage::arguments : Stage::never, given, needed, Unit::bytes);
    if (verdict.stage == Stage::never) verdict.severity = Severity::warning;
    return verdict;
}

std::string layout_note(const std::vector<Parameter>& parameters) {
    constexpr std::size_t shown = 12;
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < std::min(shown, parameters.size()); ++i)
        parts.push_back(format("{} at offset {}", counted(parameters[i].size, "byte"), parameters[i].offset));
    if (parameters.size() > shown) parts.push_back(format("{} more", parameters.size() - shown));
    return parts.empty() ? "It has no parameters." : format("Its parameters are {}.", listed(parts));
}

Explanation explain_parameters(const LaunchFacts& facts, Measure measure) {
    const auto& [in_list, null_in_list, packed_bytes] = *facts.passing;
    if (in_list && packed_bytes) return {"the arguments are given twice, in kernelParams and in extra"};
    if (null_in_list) {
        return {format("argument {} is missing: its entry in kernelParams is null", *null_in_list),
                {"Each entry is the address of an argument, also where the argument is a null pointer."}};
    }
    const auto& parameters = *facts.kernel.parameters;
    if (measure.value == 0)
        return {format("the kernel has {}, and was given no arguments", counted(parameters.size(), "parameter")),
                {layout_note(parameters)}};
    return {format("the buffer of arguments has {} bytes, but the kernel's parameters end at {}", measure.value,
                   measure.limit),
            {layout_note(parameters),
             measure.value > measure.limit
                 ? "The driver takes no padding after the last one, which a struct has. Registers are not the cause."
                 : "The driver accepts that, and the kernel reads whatever lies in the rest."}};
}

Repair repair_parameters(const LaunchFacts& facts, Measure measure) {
    const bool twice = facts.passing->in_list && facts.passing->packed_bytes;
    return {.launch = facts.launch,
            .advice = twice ? "Pass null for one of the two."
                      : measure.value == 0
                          ? "Pass an array with the address of each argument."
                          : format("Pack each argument at its offset, and give {} as CU_LAUNCH_PARAM_BUFFER_SIZE.",
                                   measure.limit),
            .passes_arguments = true};
}

}  // namespace

namespace rule {
const Rule required_block{"required-block", judge_required_block, explain_required_block, fit_block};
const Rule launch_bounds{"launch-bounds", judge_launch_bounds, explain_launch_bounds, fit_block};
const Rule registers{"registers", judge_registers, explain_registers, repair_registers};
const Rule parameters{"parameters", judge_parameters, explain_parameters, repair_parameters};
}  // namespace rule

}  // namespace launchcheck
