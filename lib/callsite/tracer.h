// Captures a call's native and Python stacks. A thread that waits while a framework's workers do its work lends them
// its Python stack, since they have none.

#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "callsite/python_stack.h"
#include "model/finding.h"
#include "process/processor.h"

namespace launchcheck {

// False on a worker, and with no Python. If an exception skips `take_stack_back`, the thread's next loan replaces this.
bool lend_stack(bool (*is_borrower)()) noexcept;
void take_stack_back() noexcept;

// Null unless just one thread has lent its stack.
struct LentStack;
extern constinit std::atomic<const LentStack*> stack_on_loan;

// A hash of the stack that this thread has borrowed, or 0.
std::uint64_t borrowed_hash();

// Where the calling function's part of the stack ends. It must be inlined.
[[gnu::always_inline]] inline std::uintptr_t stack_depth() {
    return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
}

// Unwinding takes microseconds, so each distinct stack is unwound once, and known again by its return addresses.
class Tracer {
public:
    static constexpr std::size_t most_kept = 32768;  // Traces are never freed, so their number is bounded.

    struct Known {
        std::uintptr_t depth = 0;
        // Where each lies on the stack, and its value.
        std::vector<std::pair<const std::uintptr_t*, std::uintptr_t>> return_addresses;
        bool is_known_by_python = false;  // It has Python frames, and no native frame of the user's.
        Trace trace;

        // Whether the calling thread has these native frames, from a `stack_depth` on.
        [[gnu::always_inline]] bool is_on_stack(std::uintptr_t its_depth) const {
            std::uintptr_t difference = depth ^ its_depth;
            for (auto each = return_addresses.begin(); difference == 0 && each != return_addresses.end(); ++each)
                difference = processor::without_signature(*each->first) ^ each->second;
            return difference == 0;
        }
    };

    // The trace stays valid for good. Null for a new stack once `most_kept` are kept. Calls that differ in `kind` are
    // sure to have different stacks, which spares comparing them.
    const Trace* here(const void* kind = nullptr);
    // The same for a call that comes often, and the stack from a `stack_depth` of this thread's on. Such calls may take
    // only three quarters of the room. One that Python's frames tell all about is known by those alone, since the
    // interpreter's own native frames change as it warms up.
    const Known* frequent_call(const void* kind, std::uintptr_t depth) { return known_at(kind, depth, true); }
    std::optional<Python> python();
    void libraries_unloaded();

private:
    const Known* known_at(const void* kind, std::uintptr_t depth, bool is_frequent);

    std::mutex mutex_;  // Guards both members below.
    std::optional<Python> python_;
    std::unordered_multimap<std::uint64_t, Known> known_;
};

// A trace that is not kept. Unwinding it takes a few microseconds.
Trace capture_trace();

// Whether the thread was running its exit handlers.
bool is_exiting(const Trace& trace);

}  // namespace launchcheck
