#include "rules/dumps.h"

#include <algorithm>
#include <array>

#include "model/symbol.h"
#include "model/text.h"
#include "rules/catalogue.h"
#include "rules/fault_kinds.h"

namespace launchcheck {
namespace {

struct Exception {
    std::uint32_t number;
    std::string_view name;
    int error;  // What a program that went on would have been told.
};

constexpr auto exceptions = std::to_array<Exception>({
    {0, "trap", error::launch_failed},
    {4, "illegal instruction", error::illegal_instruction},
    {5, "shared or local address out of range", error::illegal_address},
    {6, "misaligned address", error::misaligned_address},
    {7, "invalid address space", error::invalid_address_space},
    {8, "invalid program counter", error::invalid_pc},
    {9, "hardware stack overflow", error::stack_error},
    {10, "illegal address", error::illegal_address},
    {12, "assert", error::assertion},
    {14, "illegal address", error::illegal_address},
    {17, "cluster address out of range", error::illegal_address},
    {18, "access to a block that is not in the cluster", error::launch_failed},
    {19, "corrupted stack", error::stack_error},
    {23, "misaligned program counter", error::invalid_pc},
    {24, "program counter overflow", error::invalid_pc},
    {26, "illegal instruction encoding", error::illegal_instruction},
    {27, "illegal instruction operand", error::illegal_instruction},
    {29, "invalid constant address", error::illegal_address},
    {30, "illegal address", error::illegal_address},
    {35, "stack overflow", error::stack_error},
});

constexpr const char* lines_advice = "For its source line, build with nvcc -lineinfo.";

Finding dump_finding(const DumpedFault& fault) {
    const auto* known = std::ranges::find(exceptions, fault.exception, &Exception::number);
    const auto name = known == exceptions.end() ? text("exception {}", fault.exception) : std::string{known->name};
    auto finding =
        finding_of(rule::kernel_fault, text("{} faulted: {}", fault.symbol.empty() ? "a kernel" : "this kernel", name));
    finding.kernel = demangled(fault.symbol);
    finding.launch = fault.launch;
    finding.device = to_text(fault.device);
    finding.witness = {fault.place, fault.block_index, fault.thread_index, name};
    if (known != exceptions.end()) finding.notes.push_back(fault_explanation({known->error}));
    finding.notes.push_back(fault.block_index && fault.thread_index
                                ? text("It was thread {} of block {}, and perhaps others.",
                                       to_text(*fault.thread_index), to_text(*fault.block_index))
                                : "Its warp had exited by then, so the dump has no block and thread.");
    if (fault.place && !fault.place_is_exact)
        finding.notes.emplace_back("The place is where the thread stopped, which may be a little past the fault.");
    if (fault.place && !fault.place->line) finding.notes.emplace_back(lines_advice);
    return finding;
}

Finding dump_finding(const DumpedKernel& kernel) {
    constexpr std::size_t stands_shown = 4;
    const auto& stands = kernel.stands;
    auto finding = finding_of(rule::kernel_hang, "this kernel was running when the core dump was taken");
    finding.severity = Severity::note;
    finding.kernel = demangled(kernel.symbol);
    finding.launch = kernel.launch;
    finding.device = to_text(kernel.device);
    finding.notes.push_back(
        text("The GPU held {} of its {}.", kernel.blocks, counted(kernel.launch.grid.volume(), "block")));
    finding.notes.emplace_back(
        "A warp that waits at a barrier stands at the next instruction, which may be a line later.");
    if (!stands.empty() && !stands.front().place.line) finding.notes.emplace_back(lines_advice);
    for (std::size_t i = 0; i < std::min(stands.size(), stands_shown); ++i)
        finding.related.push_back({text("{} stood here.", counted(stands[i].warps, "warp")), stands[i].place});
    if (stands.size() > stands_shown)
        finding.related.push_back({text("Others stood at {}.", counted(stands.size() - stands_shown, "more place"))});
    return finding;
}

}  // namespace

std::vector<Finding> dump_findings(const CoreDump& dump) {
    std::vector<Finding> findings;
    if (dump.fault) findings.push_back(dump_finding(*dump.fault));
    for (const auto& kernel : dump.running) findings.push_back(dump_finding(kernel));
    return findings;
}

}  // namespace launchcheck
