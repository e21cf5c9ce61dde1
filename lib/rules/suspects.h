// Weighs the evidence against each unfinished launch, and ranks the suspects of a fault or a hang.

#pragma once

#include <cstdint>
#include <functional>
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

// What speaks against a launch, once a kernel has faulted or hangs. Weights only rank: the higher, the likelier.
struct Evidence {
    // From this weight on, evidence is about a value that is sure to be a pointer, or nearly so.
    static constexpr int strong = 60;
    static constexpr int notable = 50;  // From this weight on, it may set a suspect apart.
    static constexpr int guess = 10;
    static constexpr int proof = 100;

    int weight = 0;
    std::string text;
    std::optional<Arguments::Word> word;  // If it is about an argument.
    std::string fix;
    const Trace* freed_at = nullptr;
    bool is_habit = false;  // The evidence would be strong, but every launch of the kernel has the same value.
};

// A kernel's unfinished launches, or one launch that markers single out.
struct SuspectedKernel {
    const PastLaunch* likeliest = nullptr;
    std::vector<Evidence> evidence;
    std::uint64_t launches = 0;
    std::ptrdiff_t last = 0;               // Its last launch's place among all.
    std::uint64_t alike = 0;               // Launches with evidence as heavy as the likeliest's.
    std::vector<const PastLaunch*> sites;  // Of those, one for each trace.

    int weight() const { return evidence.empty() ? 0 : evidence.front().weight; }
};

// Whether a launch is likelier than an earlier one of its kernel, where the evidence is as heavy.
using IsLikelier = std::function<bool(const PastLaunch& later, const PastLaunch& earlier)>;

// From "a.cu:5: void k(int): block: [0,0,0], thread: [2,0,0] Assertion `i < n` failed."
std::optional<FailedAssert> read_failed_assert(std::string_view line);

// An H100 reports an overflow of the stack as an illegal address.
bool may_overflow_stack(const PastLaunch& launch, CudaError error);

// For each unfinished launch, the weightiest first.
std::vector<std::vector<Evidence>> weigh_evidence(const FaultFacts& facts, CudaError error);

// Where the evidence is as heavy, an odd argument is likelier than a habitual one. Then comes the kernel that was
// launched last: a fault surfaces soon, while launches that have long finished may not be known to have.
std::vector<SuspectedKernel> ranked_candidates(const FaultFacts& facts, std::vector<std::vector<Evidence>> evidence,
                                               const IsLikelier& is_likelier);

Suspect suspect_of(const SuspectedKernel& candidate, const Locate& locate);

// The candidates for the line are shown beside it, so this only says what else the line may be.
void point_at(Finding& finding, const Suspect& suspect, const PastLaunch& launch);

}  // namespace launchcheck
