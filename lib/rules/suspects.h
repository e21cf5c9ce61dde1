// Ranks the unfinished launches, after a fault or in a hang.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/finding.h"
#include "rules/evidence.h"

namespace launchcheck {

// A kernel's unfinished launches, or one launch that markers single out.
struct Candidate {
    const PastLaunch* likeliest = nullptr;
    std::vector<Evidence> evidence;
    std::uint64_t launches = 0;
    std::ptrdiff_t last = 0;       // Its last launch's place among all.
    std::uint64_t alike = 0;       // Those with evidence as heavy as the likeliest's.
    bool has_other_sites = false;  // Some of those were launched from elsewhere.

    int weight() const { return evidence.empty() ? 0 : evidence.front().weight; }
};

// `evidence` is against each unfinished launch, the weightiest first.
std::vector<Candidate> ranked_candidates(const FaultFacts& facts, std::vector<std::vector<Evidence>> evidence);

Suspect suspect_of(const Candidate& candidate, const Locate& locate);
void point_at(Finding& finding, const Suspect& suspect);

// What stands above the list of so many suspects.
std::string suspects_note(const FaultFacts& facts, std::size_t count);

}  // namespace launchcheck
