#include "rules/suspects.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "model/text.h"

namespace launchcheck {
namespace {

std::string sentence(std::string clause) {
    clause.front() = static_cast<char>(clause.front() - 'a' + 'A');
    return clause + ".";
}

}  // namespace

// Where the evidence is as heavy, an odd argument is likelier than a habitual one. Then comes the kernel that was
// launched last: a fault surfaces soon, while launches that have long finished may not be known to have.
std::vector<Candidate> ranked_candidates(const FaultFacts& facts, std::vector<std::vector<Evidence>> evidence) {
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
        if (next.weight() == known.weight() && launch.trace != known.likeliest->trace) known.has_other_sites = true;
        if (next.weight() > known.weight()) known = std::move(next);
    }
    std::ranges::stable_sort(candidates, {}, [](const Candidate& each) {
        return std::tuple{-each.weight(), each.weight() > 0 && each.evidence.front().word ? each.alike : 0, -each.last};
    });
    return candidates;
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
                    launch.trace_is_exact && !candidate.has_other_sites};
    for (std::size_t i = 0; i < std::min(most_evidence, candidate.evidence.size()); ++i)
        suspect.evidence.push_back(sentence(candidate.evidence[i].text));
    return suspect;
}

void point_at(Finding& finding, const Suspect& suspect) {
    finding.kernel = suspect.kernel;
    finding.launch = suspect.launch;
    finding.site = suspect.site;
    if (!suspect.site_is_exact)
        finding.notes.emplace_back(
            "The location is where this kernel was first launched. The guilty launch may be on another line.");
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

}  // namespace launchcheck
