#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "errors/errors.h"
#include "model/call_facts.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// A call other than a launch.
struct ApiCall {
    struct Operand {
        std::string_view role;  // Empty if there is none.
        std::uint64_t address = 0;
        bool on_device = false;
    };

    std::string_view name;
    CUstream stream = nullptr;
    bool is_noted = false;  // Whether its failure is worth a note, and not an ordinary answer.
    std::optional<std::uint64_t> bytes;
    std::array<Operand, 2> operands;
};

void note_failed_call(const ApiCall& call, CudaError error, Inventory& inventory, Reporter& reporter);

// True if the size is why it was refused.
bool explain_stack_limit(std::uint64_t bytes, CudaError error, Inventory& inventory, Reporter& reporter);

// What a thread has done that bears on the last error that a shared runtime keeps for it.
struct LastError {
    const void* launched_since = nullptr;  // The stub of the last launch, if that succeeded.
    int code = 0;
    PastCall source;
};

}  // namespace launchcheck
