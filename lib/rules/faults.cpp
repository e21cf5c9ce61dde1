#include "rules/faults.h"

#include <algorithm>
#include <string>

#include "model/text.h"
#include "rules/catalogue.h"
#include "rules/failed_assert.h"
#include "rules/fault_kinds.h"
#include "rules/suspects.h"

namespace launchcheck {
namespace {

Finding bad_pointer(const Evidence& evidence, const Suspect& suspect, bool is_certain, const Locate& locate) {
    auto finding = finding_of(rule::bad_pointer, evidence.text);
    if (!is_certain || evidence.is_habit) finding.severity = Severity::warning;
    finding.notes.emplace_back(is_certain ? "This kernel faulted."
                                          : "A kernel faulted, and this makes it the likeliest suspect.");
    point_at(finding, suspect);
    if (evidence.freed_at)
        finding.related.push_back({"The memory was freed here.", locate(evidence.freed_at, "").location()});
    if (!evidence.fix.empty()) finding.fix = {evidence.fix};
    return finding;
}

}  // namespace

std::vector<Finding> fault_findings(const FaultFacts& facts, CudaError error, const Site& messenger,
                                    const Locate& locate) {
    const auto candidates = ranked_candidates(facts, weigh_evidence(facts, error));
    const bool is_proved = std::ranges::count(candidates, Evidence::proof, &Candidate::weight) == 1;
    const bool is_certain = (candidates.size() == 1 || is_proved) && !facts.some_were_dropped;
    const auto who = is_certain                                         ? "this kernel"
                     : candidates.size() < 2 || facts.some_were_dropped ? "a kernel"
                                                                        : text("one of {} suspects", candidates.size());
    auto fault = finding_of(rule::kernel_fault, text("{} {}", who, fault_deed(error)));
    for (const auto& candidate : candidates) fault.suspects.push_back(suspect_of(candidate, locate));
    fault.notes.push_back(fault_explanation(error));
    if (const auto failed = read_failed_assert(facts.assert_printed)) {
        fault.notes.push_back(text("The assert `{}` failed in {}.", failed->condition, to_text(failed->thread)));
        fault.witness = {Frame{failed->location.file, failed->location.line}, failed->thread.block,
                         failed->thread.thread};
    }

    const auto told = facts.messenger.empty()
                          ? text("The program never looked at the error, which is {}.", error_name_and_text(error))
                          : text("{} returned {}, but is only the messenger: every later call fails in the same way.",
                                 facts.messenger, error_name_and_text(error));
    if (is_certain) {
        point_at(fault, fault.suspects.front());
        fault.related.push_back({told, messenger.location()});
    } else {
        fault.site = messenger;
        fault.notes.push_back(told);
        if (messenger.location())
            fault.notes.emplace_back("The location is that of the messenger, not of the guilty launch.");
    }
    if (facts.some_were_dropped)
        fault.notes.emplace_back("So many launches were unfinished that the oldest are no longer on record.");
    fault.related.push_back({suspects_note(facts, candidates.size())});
    fault.fix = {
        facts.unfinished.size() > 1 && !std::ranges::all_of(facts.unfinished, &PastLaunch::is_marked)
            ? "Run again with --faults mark for the exact launch, or with --faults dump for the line and the thread."
            : "Run again with --faults dump for the kernel's line and the thread."};
    const bool is_access = error.code == error::illegal_address || error.code == error::misaligned_address ||
                           error.code == error::illegal_instruction || error.code == error::invalid_address_space;
    if (is_access && std::ranges::any_of(facts.unfinished, &PastLaunch::twin_would_help))
        fault.fix->text += " --gpu-checks names a bad index in your own kernels, and keeps the program running.";
    if (!candidates.empty() && !candidates.front().likeliest->foreseen.fault.empty() && error.code != error::assertion)
        fault.fix->text = "First mend what the dry run found: that is the likely cause.";
    if (!candidates.empty() && may_overflow_stack(*candidates.front().likeliest, error)) {
        fault.fix->text =
            "A thread's stack has 1024 bytes unless the program asks for more, and does not grow. If the recursion "
            "goes deep, call cudaDeviceSetLimit(cudaLimitStackSize, bytes) before the launch. " +
            fault.fix->text;
    }

    std::vector findings{fault};
    const auto* first =
        candidates.empty() || candidates.front().evidence.empty() ? nullptr : &candidates.front().evidence.front();
    if (first && first->word && (first->weight >= Evidence::strong || (first->is_habit && is_certain))) {
        if (is_certain && !first->is_habit)
            findings.front().fix = {"First mend the bad pointer: that is the likely cause."};
        findings.insert(findings.begin(), bad_pointer(*first, fault.suspects.front(), is_certain, locate));
    }
    for (auto& finding : findings) {
        finding.cuda_error = error_name(error);
        finding.device = facts.device;
    }
    return findings;
}

}  // namespace launchcheck
