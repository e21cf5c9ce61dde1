// What speaks against a launch, once a kernel has faulted or hangs.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "errors/errors.h"
#include "model/fault_facts.h"

namespace launchcheck {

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

}  // namespace launchcheck
