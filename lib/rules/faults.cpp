#include "rules/faults.h"

#include <algorithm>
#include <map>
#include <utility>

#include "model/catalogue.h"
#include "model/symbol.h"
#include "model/text.h"
#include "model/witness.h"
#include "rules/suspects.h"

namespace launchcheck {
namespace {

struct FaultKind {
    int code;
    std::string_view action;
    std::string_view explanation;
};

constexpr auto kinds = std::to_array<FaultKind>({
    {error::illegal_address, "accessed an illegal address",
     "It used a bad pointer, or an index past a buffer or past its shared memory."},
    {error::assertion, "failed an assert",
     "In a framework, a failed assert usually means that an index or a class label is out of range."},
    {error::launch_failed, "trapped or failed",
     "This comes from __trap(), which libraries call where they would throw or abort. Older GPUs also report an access "
     "out of bounds in this way."},
    {error::misaligned_address, "accessed a misaligned address",
     "An address must be a multiple of the size of the access. Look for a pointer that was cast to a wider type, such "
     "as float4, at an odd offset."},
    {error::launch_timeout, "ran until the watchdog ended it",
     "A GPU that drives a display allows a kernel only a few seconds. Split the work into shorter launches, or look "
     "for a loop that never ends."},
    {error::illegal_instruction, "ran an illegal instruction",
     "Either a function pointer is bad, or an instruction was given operands that it refuses. From sm_90 on, an "
     "address far outside shared memory is such an operand."},
});

// What a fatal error means, and what to look for.
std::string fault_explanation(CudaError error) {
    const auto* kind = std::ranges::find(kinds, error.code, &FaultKind::code);
    return std::string{kind == kinds.end() ? error_meaning(error) : kind->explanation};
}

// What the kernel did, as in "a kernel accessed an illegal address".
std::string fault_action(CudaError error) {
    const auto* kind = std::ranges::find(kinds, error.code, &FaultKind::code);
    return kind == kinds.end() ? "was ended by " + error_name(error) : std::string{kind->action};
}

Finding bad_pointer(const SuspectedKernel& candidate, const Suspect& suspect, bool is_certain, const Locate& locate) {
    const auto& evidence = candidate.evidence.front();
    auto finding = finding_of(rule::bad_pointer, evidence.text);
    if (!is_certain || evidence.is_habit) finding.severity = Severity::warning;
    finding.notes.emplace_back(is_certain ? "This kernel faulted."
                                          : "A kernel faulted, and this makes it the likeliest suspect.");
    point_at(finding, suspect, *candidate.likeliest);
    if (!suspect.other_lines.empty())
        finding.notes.emplace_back("The line is not sure: launches from other lines have such a pointer too.");
    if (evidence.freed_at)
        finding.related.push_back({"The memory was freed here.", locate(evidence.freed_at, "").location()});
    if (!evidence.fix.empty()) finding.fix = {evidence.fix};
    return finding;
}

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
    const auto name = known == exceptions.end() ? format("exception {}", fault.exception) : std::string{known->name};
    auto finding = finding_of(rule::kernel_fault,
                              format("{} faulted: {}", fault.symbol.empty() ? "a kernel" : "this kernel", name));
    finding.kernel = demangled(fault.symbol);
    finding.launch = fault.launch;
    finding.device = to_text(fault.device);
    finding.witness = {fault.place, fault.block_index, fault.thread_index, name};
    if (known != exceptions.end()) finding.notes.push_back(fault_explanation({known->error}));
    finding.notes.push_back(fault.block_index && fault.thread_index
                                ? format("It was thread {} of block {}, and perhaps others.",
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
        format("The GPU held {} of its {}.", kernel.blocks, counted(kernel.launch.grid.volume(), "block")));
    finding.notes.emplace_back(
        "A warp that waits at a barrier stands at the next instruction, which may be a line later.");
    if (!stands.empty() && !stands.front().place.line) finding.notes.emplace_back(lines_advice);
    for (std::size_t i = 0; i < std::min(stands.size(), stands_shown); ++i)
        finding.related.push_back({format("{} stood here.", counted(stands[i].warps, "warp")), stands[i].place});
    if (stands.size() > stands_shown)
        finding.related.push_back({format("Others stood at {}.", counted(stands.size() - stands_shown, "more place"))});
    return finding;
}

// The likeliest first.
std::vector<Evidence> causes_of_hang(const PastLaunch& past) {
    std::vector<Evidence> causes;
    if (const auto blocks = past.launch.grid.volume();
        past.flow.polls && blocks > past.resident_blocks.value_or(blocks)) {
        causes.push_back(
            {.weight = 80,
             .text = format("it polls global memory, as a wait for other blocks does, and only {} of its {} "
                            "blocks fit on the GPU at once",
                            *past.resident_blocks, blocks),
             .fix = format("The other blocks start only when these end. Launch at most {} blocks, with "
                           "cudaLaunchCooperativeKernel, or split the kernel in two where it waits.",
                           *past.resident_blocks)});
    }
    if (!past.foreseen.hang.empty()) {
        causes.push_back({.weight = 70,
                          .text = "the dry run found that " + past.foreseen.hang,
                          .fix = "Mend what the dry run found."});
    }
    if (past.kernel.starts_with("ncclDevKernel") || past.kernel.starts_with("ncclKernel")) {
        causes.push_back({.weight = 60,
                          .text = "it is a collective of NCCL, which waits until every rank has joined it",
                          .fix = "Look for a rank that is not among these: it has died, stands elsewhere, or makes its "
                                 "collective calls in another order or size."});
    }
    if (past.flow.awaits_bytes) {
        causes.push_back({.weight = 40,
                          .text = "it waits on an mbarrier for the bytes of a bulk copy",
                          .fix = "Check that expect_tx is given just the bytes that the copies deliver, and that each "
                                 "wait has the right phase."});
    }
    return causes;
}

// Beside a kernel that the failed assert names, no other is a suspect.
std::vector<SuspectedKernel> fault_candidates(const FaultFacts& facts, CudaError error) {
    // A line that has launched the kernel often is less likely to be wrong than a rare one.
    std::map<const Trace*, std::int64_t> launches;
    for (const auto* list : {&facts.finished, &facts.unfinished}) {
        for (const auto& launch : *list) ++launches[launch.trace];
    }
    const auto rank = [&](const PastLaunch& each) {
        return std::pair{each.new_input.has_value(), -launches[each.trace]};
    };
    const auto is_likelier = [&](const PastLaunch& later, const PastLaunch& earlier) {
        return rank(later) >= rank(earlier);
    };
    auto candidates = ranked_candidates(facts, weigh_evidence(facts, error), is_likelier);
    if (!candidates.empty() && candidates.front().weight() == Evidence::proof)
        std::erase_if(candidates, [](const SuspectedKernel& each) { return each.weight() != Evidence::proof; });
    return candidates;
}

// "this kernel failed an assert", and how sure that is.
std::string fault_message(const std::vector<Suspect>& suspects, bool is_certain, CudaError error) {
    const auto action = fault_action(error);
    if (suspects.empty()) return "a kernel " + action;
    const auto lines = suspects.front().other_lines.size() + 1;
    const auto where = lines == 1 ? "" : format(", launched from one of {} lines", lines);
    if (is_certain) return format("this kernel {}{}", action, where);
    const auto* how_sure = suspects.front().stands_out ? "most likely" : "perhaps";
    const auto who = suspects.size() == 1 ? "a kernel" : format("one of {} suspects", suspects.size());
    return format("{} {}, {} this one{}", who, action, how_sure, where);
}

// The one next step that is likeliest to find the fault's cause.
std::string options_for_cause(const FaultFacts& facts, const Finding& fault, const PastLaunch* likeliest,
                              CudaError error) {
    const auto& suspects = fault.suspects;
    if (is_bad_access(error) && likeliest && !may_overflow_stack(*likeliest, error)) {
        // Unless one suspect stands out, the options must cover all.
        const bool is_clear = suspects.size() == 1 || suspects.front().stands_out;
        const auto needs_all = [](const PastLaunch& each) { return each.options_to_check_it == "--gpu-checks=all"; };
        const auto options = !is_clear && std::ranges::any_of(facts.unfinished, needs_all)
                                 ? "--gpu-checks=all"
                                 : likeliest->options_to_check_it;
        if (!options.empty()) return options + " for the bad access";
    }
    const bool has_choice =
        suspects.size() > 1 || (likeliest && !suspects.front().site_is_exact && !likeliest->fused_lines);
    if (has_choice && !std::ranges::all_of(facts.unfinished, &PastLaunch::is_marked))
        return "--faults mark for the exact launch";
    return fault.witness ? "" : "--faults dump for the kernel's own line";
}

// Nothing where no option would tell more.
std::optional<Fix> fault_fix(const FaultFacts& facts, const Finding& fault, const PastLaunch* likeliest,
                             CudaError error) {
    if (likeliest && !likeliest->foreseen.fault.empty() && error.code != error::assertion)
        return Fix{format("First mend what {} found: that is the likely cause.", likeliest->foreseen.finder())};
    const auto options = options_for_cause(facts, fault, likeliest, error);
    auto text = options.empty() ? "" : format("Run again with {}.", options);
    if (likeliest && may_overflow_stack(*likeliest, error)) {
        text =
            "A thread's stack has 1024 bytes unless the program asks for more, and does not grow. If the recursion "
            "goes deep, call cudaDeviceSetLimit(cudaLimitStackSize, bytes) before the launch. " +
            text;
    }
    return text.empty() ? std::nullopt : std::optional{Fix{text}};
}

}  // namespace

std::vector<Finding> fault_findings(const FaultFacts& facts, CudaError error, const Site& messenger,
                                    const Locate& locate) {
    const auto candidates = fault_candidates(facts, error);
    const auto* first = candidates.empty() ? nullptr : &candidates.front();
    const bool is_certain = candidates.size() == 1 && !facts.some_were_dropped;
    auto fault = finding_of(rule::kernel_fault, "");
    for (const auto& candidate : candidates) fault.suspects.push_back(suspect_of(candidate, locate));
    if (candidates.size() > 1)
        fault.suspects.front().stands_out =
            first->weight() >= Evidence::notable && candidates[1].weight() < first->weight();
    fault.message = fault_message(fault.suspects, is_certain, error);
    if (const auto failed = read_failed_assert(facts.assert_printed)) {
        fault.notes.push_back(format("The assert `{}` failed in {}.", failed->condition, to_text(failed->thread)));
        fault.witness = {Frame{failed->location.file, failed->location.line}, failed->thread.block,
                         failed->thread.thread};
    } else {
        fault.notes.push_back(fault_explanation(error));
    }
    if (first) point_at(fault, fault.suspects.front(), *first->likeliest);
    if (!first)
        fault.notes.emplace_back(
            "Every launch that was seen had finished, so it may be a copy's own kernel, or a launch that was not "
            "seen.");
    if (facts.some_were_dropped)
        fault.notes.emplace_back("So many launches were unfinished that the oldest are no longer on record.");
    fault.related.push_back(
        {facts.messenger.empty()
             ? format("The program never looked at the error, which is {}.", error_name_and_text(error))
             : format("Only the messenger: {} returned {}, as later calls do.", facts.messenger, error_name(error)),
         messenger.location()});
    fault.fix = fault_fix(facts, fault, first ? first->likeliest : nullptr, error);

    std::vector findings{fault};
    const auto* evidence = first && !first->evidence.empty() ? &first->evidence.front() : nullptr;
    if (evidence && evidence->word && (evidence->weight >= Evidence::strong || (evidence->is_habit && is_certain))) {
        if (is_certain && !evidence->is_habit)
            findings.front().fix = {"First mend the bad pointer: that is the likely cause."};
        findings.insert(findings.begin(), bad_pointer(*first, fault.suspects.front(), is_certain, locate));
    }
    for (auto& finding : findings) {
        finding.cuda_error = error_name(error);
        finding.device = facts.device;
    }
    return findings;
}

std::vector<Finding> dump_findings(const CoreDump& dump) {
    std::vector<Finding> findings;
    if (dump.fault) findings.push_back(dump_finding(*dump.fault));
    for (const auto& kernel : dump.running) findings.push_back(dump_finding(kernel));
    return findings;
}

Finding hang_finding(const FaultFacts& facts, std::optional<std::chrono::seconds> timeout, const AgeOf& age_of,
                     const Locate& locate) {
    std::vector<std::vector<Evidence>> evidence(facts.unfinished.size());
    std::ranges::transform(facts.unfinished, evidence.begin(), causes_of_hang);
    // A kernel hangs in its oldest launch.
    const auto candidates = ranked_candidates(facts, std::move(evidence), [](const auto&...) { return false; });
    const auto& likeliest = *candidates.front().likeliest;
    const auto& causes = candidates.front().evidence;
    const bool is_certain = likeliest.is_marked || (candidates.size() == 1 && !facts.some_were_dropped);
    const auto* who = is_certain ? "this kernel" : "a kernel";
    auto finding = finding_of(rule::kernel_hang,
                              timeout ? format("{} is still running, and no work on the GPU has advanced for {}", who,
                                               counted(timeout->count(), "second"))
                                      : format("the program was stopped while it waited for {}", who));
    if (!timeout) finding.severity = Severity::note;
    for (const auto& candidate : candidates) {
        auto& suspect = finding.suspects.emplace_back(suspect_of(candidate, locate));
        suspect.evidence.push_back(
            format("It was launched about {} before.", counted(age_of(*candidate.likeliest).count(), "second")));
    }
    if (is_certain || !causes.empty()) point_at(finding, finding.suspects.front(), likeliest);
    finding.device = facts.device;
    if (timeout) finding.notes.emplace_back("--hang-timeout stops the program here.");
    finding.fix = {(causes.empty() ? "If it is only slow, give it more time." : causes.front().fix) +
                   (timeout
                        ? " With --faults dump, the report also has the lines at which its warps stand."
                        : " Run again with --hang-timeout SECONDS --faults dump for the exact launch and its lines.")};
    return finding;
}

}  // namespace launchcheck
