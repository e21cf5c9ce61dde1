#include <algorithm>
#include <string>
#include <vector>

#include "model/text.h"
#include "rules/table.h"

namespace launchcheck {
namespace {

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
        parts.push_back(text("{} at offset {}", counted(parameters[i].size, "byte"), parameters[i].offset));
    if (parameters.size() > shown) parts.push_back(text("{} more", parameters.size() - shown));
    return parts.empty() ? "It has no parameters." : text("Its parameters are {}.", listed(parts));
}

Explanation explain_parameters(const LaunchFacts& facts, Measure measure) {
    const auto& [in_list, null_in_list, packed_bytes] = *facts.passing;
    if (in_list && packed_bytes) return {"the arguments are given twice, in kernelParams and in extra"};
    if (null_in_list) {
        return {text("argument {} is missing: its entry in kernelParams is null", *null_in_list),
                {"Each entry is the address of an argument, also where the argument is a null pointer."}};
    }
    const auto& parameters = *facts.kernel.parameters;
    if (measure.value == 0)
        return {text("the kernel has {}, and was given no arguments", counted(parameters.size(), "parameter")),
                {layout_note(parameters)}};
    return {text("the buffer of arguments has {} bytes, but the kernel's parameters end at {}", measure.value,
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
                          : text("Pack each argument at its offset, and give {} as CU_LAUNCH_PARAM_BUFFER_SIZE.",
                                 measure.limit),
            .passes_arguments = true};
}

}  // namespace

const Rule rule::parameters{"parameters", judge_parameters, explain_parameters, repair_parameters};

}  // namespace launchcheck
