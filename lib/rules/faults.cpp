#include "rules/faults.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "model/text.h"
#include "rules/catalogue.h"
#include "rules/evidence.h"
#include "rules/failed_assert.h"
#include "rules/fault_kinds.h"

namespace launchcheck {
namespace {

// A kernel's unfinished launches, or one launch that markers single out.
struct Candidate {
    const PastLaunch* likeliest = nullptr;
    std::vector<Evidence> evidence;
    std::uint64_t launches = 0;
    std::ptrdiff_t last = 0;  // Its last launch's place among all.
    std::uint64_t alike = 0;  // Those with evidence as heavy as the likeliest's.

    int weight() const { return evidence.empty() ? 0 : evidence.front().weight; }
};

// Where the evidence is as heavy, an odd argument is likelier than a habitual one. Then comes the kernel that was
// launched last: a fault surfaces soon, while launches that have long finished may not be known to have.
std::vector<Candidate> ranked_candidates(const FaultFacts& facts, CudaError error) {
    auto evidence = weigh_evidence(facts, error);
    std::vector<Candidate> candidates;
    std::map<std::pair<std::string_view, std::string_view>, std::size_t> index_of;
    for (std::size_t i = 0; i < evidence.size(); ++i) {
        const auto& launch = facts.unfinished[i];
        Candidate next{&launch, std::move(evidence[i]), 1, static_cast<std::ptrdiff_t>(i), 1};
        const auto [entry, is_new] = index_of.try_emplace(
            {launch.kernel, launch.is_marked ? std::string_view{launch.stream} : ""}, candidates.size());
        if (is_new) {
            candidates.push_back(std::move(next));
            continue;
        }
        auto& known = candidates[entry->second];
        next.launches = ++known.launches;
        known.last = next.last;
        if (next.weight() == known.weight()) ++known.alike;
        if (next.weight() > known.weight()) known = std::move(next);
    }
    std::ranges::stable_sort(candidates, {}, [](const Candidate& each) {
        return std::tuple{-each.weight(), each.weight() > 0 && each.evidence.front().word ? each.alike : 0, -each.last};
    });
    return candidates;
}

std::string sentence(std::string clause) {
    clause.front() = static_cast<char>(clause.front() - 'a' + 'A');
    return clause + ".";
}

Suspect suspect_of(const Candidate& candidate, const Locate& locate) {
    constexpr std::size_t most_evidence = 3;
    const auto& launch = *candidate.likeliest;
    Suspect suspect{launch.kernel,
                    launch.launch,
                    candidate.launches,
                    launch.stream,
                    launch.arguments.listing(),
                    {},
                    locate(launch.trace, launch.kernel),
                    launch.trace_is_exact};
    for (std::size_t i = 0; i < std::min(most_evidence, candidate.evidence.size()); ++i)
        suspect.evidence.push_back(sentence(candidate.evidence[i].text));
    return suspect;
}

void point_at(Finding& finding, const Suspect& suspect) {
    finding.kernel = suspect.kernel;
    finding.launch = suspect.launch;
    finding.site = suspect.site;
}

Finding bad_pointer(const Evidence& evidence, const Suspect& suspect, bool is_certain, const Locate& locate) {
    auto finding = finding_of(rule::bad_pointer, evidence.text);
    point_at(finding, suspect);
    if (!is_certain || evidence.is_habit) finding.severity = Severity::warning;
    finding.notes.emplace_back(is_certain ? "This kernel faulted."
                                          : "A kernel faulted, and this makes it the likeliest suspect.");
    if (!suspect.site_is_exact) finding.notes.emplace_back("The location is that of the kernel's first launch.");
    if (evidence.freed_at)
        finding.related.push_back({"The memory was freed here.", locate(evidence.freed_at, "").location()});
    return finding;
}

std::string suspects_note(const FaultFacts& facts, std::size_t count) {
    if (count == 0)
        return "Every launch that was seen had finished, so it may be a copy's own kernel, or a launch that was not "
               "seen.";
    if (std::ranges::all_of(facts.unfinished, &PastLaunch::is_marked)) {
        return count == 1 ? "Markers show that this launch was running:"
                          : "Markers show where each stream stood. The likeliest is first:";
    }
    return text("{} not known to have finished{}",
                facts.unfinished.size() == 1 ? "One launch was" : text("{} launches were", facts.unfinished.size()),
                count == 1 ? ":" : ". The likeliest is first:");
}

}  // namespace

std::vector<Finding> fault_findings(const FaultFacts& facts, CudaError error, const Site& messenger,
                                    const Locate& locate) {
    const auto candidates = ranked_candidates(facts, error);
    const bool is_certain = candidates.size() == 1 && !facts.some_were_dropped;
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

    std::vector findings{fault};
    const auto* first =
        candidates.empty() || candidates.front().evidence.empty() ? nullptr : &candidates.front().evidence.front();
    if (first && first->word && (first->weight >= Evidence::strong || (first->is_habit && is_certain))) {
        findings.insert(findings.begin(), bad_pointer(*first, fault.suspects.front(), is_certain, locate));
    }
    for (auto& finding : findings) {
        finding.cuda_error = error_name(error);
        finding.device = facts.device;
    }
    return findings;
}

}  // namespace launchcheck
