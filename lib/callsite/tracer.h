#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "callsite/python_stack.h"
#include "model/site.h"

namespace launchcheck {

// Captures the calling thread's native and Python stacks. Unwinding takes microseconds, so each distinct stack is
// unwound once, and known again by the return addresses that it left on the stack.
class Tracer {
public:
    static constexpr std::size_t most_kept = 16384;

    // It stays valid for good. Null for a new stack once `most_kept` are kept. Calls that differ in `kind` are sure to
    // have different stacks, which spares comparing them.
    const Trace* here(const void* kind = nullptr);

    void libraries_unloaded();

private:
    struct Known {
        Trace trace;
        std::vector<std::pair<const std::uintptr_t*, std::uintptr_t>>
            return_addresses;  // Where each lies, and its value.
    };

    std::mutex mutex_;
    std::optional<Python> python_;
    std::unordered_multimap<std::uint64_t, Known> known_;
};

// For one use. It takes a few microseconds.
Trace capture_trace();

// Whether the thread was running its exit handlers.
bool is_exiting(const Trace& trace);

}  // namespace launchcheck
