#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/memory_facts.h"

namespace launchcheck {

// One end of a copy, or what a set writes.
struct MemoryOperand {
    std::string_view role;
    std::uint64_t address = 0;
    bool on_device = false;  // Whether the call takes it for device memory.
    Pointee pointee;
};

// A call other than a launch that failed.
struct CallFacts {
    std::string_view name;
    std::optional<std::uint64_t> bytes;  // What it was to copy, set or allocate.
    std::vector<MemoryOperand> operands;
    std::optional<std::uint64_t> free_memory;
};

// A call that has a part in a finding.
struct PastCall {
    std::string_view name;
    const Trace* trace = nullptr;
};

}  // namespace launchcheck
