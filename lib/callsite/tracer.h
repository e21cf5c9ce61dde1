#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "callsite/python_stack.h"
#include "model/finding.h"

namespace launchcheck {

// A thread that waits while a framework's workers do its work lends them its Python stack, since they have none.

struct LentStack {
    std::vector<Frame> frames;
    std::uint64_t fingerprint = 0;
    bool (*is_borrower)() = nullptr;  // Whether the calling thread is such a worker.
};

// False if it has nothing to lend, as a worker has not. If an exception skips the taking back, the thread's next loan
// makes up for it.
bool lend_stack(bool (*is_borrower)()) noexcept;
void take_stack_back() noexcept;

// Null unless this thread is a worker, and just one thread has lent its stack.
const LentStack* borrowed_stack();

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
