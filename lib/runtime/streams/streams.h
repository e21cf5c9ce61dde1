#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "model/call_facts.h"
#include "runtime/handle_table.h"

namespace launchcheck {

using Moment = std::uint64_t;

// Orders the calls of all threads. Each tick begins an epoch. The thread that began the latest epoch counts the moments
// within it by itself, so a program that calls CUDA from one thread at a time needs no atomic operation.
class alignas(64) Clock {
public:
    // A moment after all that any thread has had so far, and before all that it will have.
    Moment tick() { return epoch_ += epoch_length; }

    // The same for a thread whose last moment was `last`.
    [[gnu::always_inline]] Moment after(Moment last) {
        if (last - epoch_.load(std::memory_order_relaxed) < epoch_length - 1) [[likely]]
            return last + 1;
        return tick();
    }

private:
    static constexpr Moment epoch_length = 1 << 16;

    std::atomic<Moment> epoch_ = epoch_length;
};

// A stream that the program created goes by its handle alone. A default stream goes by its context and, if it is a
// per-thread one, by a value that stands for its thread.
struct StreamKey {
    const void* context = nullptr;
    const void* stream = nullptr;

    bool is_created() const { return !context && stream; }
    bool is_legacy() const { return !stream; }
    auto operator<=>(const StreamKey&) const = default;
};

std::string to_text(StreamKey stream);

// Which handles are streams, and of which context.
class Streams {
public:
    using Handle = const void*;

    // Takes no lock.
    const Gone* gone(Handle stream) const;

    void created(Handle stream, Handle context);
    void destroyed(Handle stream, const Trace* trace);
    void context_ended(Handle context, const Trace* trace);
    // Null if its creation was not seen.
    Handle context_of(StreamKey stream) const;

private:
    void bury(Handle stream, Gone gone);

    HandleTable<Gone> gone_;
    mutable std::mutex mutex_;  // Guards the rest.
    std::set<Gone> endings_;
    std::map<Handle, Handle> contexts_;
};

}  // namespace launchcheck
