#include "rules/hangs.h"

#include <algorithm>

#include "model/text.h"
#include "rules/catalogue.h"
#include "rules/suspects.h"

namespace launchcheck {
namespace {

// The likeliest first.
std::vector<Evidence> causes_of_hang(const PastLaunch& past) {
    std::vector<Evidence> causes;
    if (const auto blocks = past.launch.grid.volume();
        past.flow.polls && blocks > past.resident_blocks.value_or(blocks)) {
        causes.push_back({.weight = 80,
                          .text = text("it polls global memory, as a wait for other blocks does, and only {} of its {} "
                                       "blocks fit on the GPU at once",
                                       *past.resident_blocks, blocks),
                          .fix = text("The other blocks start only when these end. Launch at most {} blocks, with "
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

}  // namespace

Finding hang_finding(const FaultFacts& facts, std::optional<std::chrono::seconds> timeout, const AgeOf& age_of,
                     const Locate& locate) {
    std::vector<std::vector<Evidence>> evidence(facts.unfinished.size());
    std::ranges::transform(facts.unfinished, evidence.begin(), causes_of_hang);
    const auto candidates = ranked_candidates(facts, std::move(evidence));
    const auto& likeliest = *candidates.front().likeliest;
    const auto& causes = candidates.front().evidence;
    const bool is_certain = likeliest.is_marked || (candidates.size() == 1 && !facts.some_were_dropped);
    const auto* who = is_certain ? "this kernel" : "a kernel";
    auto finding =
        finding_of(rule::kernel_hang, timeout ? text("{} is still running, and no work on the GPU has advanced for {}",
                                                     who, counted(timeout->count(), "second"))
                                              : text("the program was stopped while it waited for {}", who));
    if (!timeout) finding.severity = Severity::note;
    for (const auto& candidate : candidates) {
        auto& suspect = finding.suspects.emplace_back(suspect_of(candidate, locate));
        suspect.evidence.push_back(
            text("It was launched about {} before.", counted(age_of(*candidate.likeliest).count(), "second")));
    }
    if (is_certain || !causes.empty()) point_at(finding, finding.suspects.front());
    finding.device = facts.device;
    if (timeout) finding.notes.emplace_back("--hang-timeout stops the program here.");
    finding.related.push_back({suspects_note(facts, candidates.size())});
    finding.fix = {(causes.empty() ? "If it is only slow, give it more time." : causes.front().fix) +
                   (timeout
                        ? " With --faults dump, the report also has the lines at which its warps stand."
                        : " Run again with --hang-timeout SECONDS --faults dump for the exact launch and its lines.")};
    return finding;
}

}  // namespace launchcheck
