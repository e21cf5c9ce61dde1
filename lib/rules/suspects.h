#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "errors/errors.h"
#include "model/fault_facts.h"
#include "model/finding.h"
#include "model/witness.h"

namespace launchcheck {

struct FailedAssert {
    Frame location;  // With its function.
    ThreadId thread;
    std::string condition;
};

// From "a.cu:5: void k(int): block: [0,0,0], thread: [2,0,0] Assertion `i < n` failed."
std::optional<FailedAssert> read_failed_assert(std::string_view line);

// What speaks against a launch, once a kernel has faulted or hangs.

struct Evidence {
    // From this weight on, it is about a value that is sure to be a pointer, or nearly so.
    static constexpr int strong = 60;
    static constexpr int guess = 10;
    static constexpr int proof = 100;

    int weight = 0;
    std::string text;
    std::optional<Arguments::Word> word;  // If it is about an argument.
    std::string fix;
    const Trace* freed_at = nullptr;
    bool is_habit = false;  // It would be strong, had the kernel not been given the same every time.
};

// For each unfinished launch, the weightiest first.
std::vector<std::vector<Evidence>> weigh_evidence(const FaultFacts& facts, CudaError error);

bool may_overflow_stack(const PastLaunch& launch, CudaError error);

// Ranks the unfinished launches, after a fault or in a hang.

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
