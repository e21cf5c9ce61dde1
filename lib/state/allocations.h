#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "model/site.h"
#include "state/clock.h"
#include "state/streams.h"

namespace launchcheck {

struct Allocation {
    enum class Kind : std::uint8_t {
        device,   // Other GPUs need peer access to it.
        unified,  // Managed, or pinned on the host.
        pooled,   // Allocated in stream order. Its pool has its own rules of access, and outlives the context.
        mapped,   // A piece of a reserved range, which may be mapped again in other pieces.
        graph,    // A graph's, which each replay allocates and frees anew.
    };

    std::uint64_t base = 0;
    std::uint64_t size = 0;
    Kind kind = Kind::device;
    const void* context = nullptr;
    Moment born = 0;

    bool holds(std::uint64_t address) const { return address - base < size; }
};

struct Freeing {
    Moment at = 0;
    const Trace* trace = nullptr;
    std::optional<StreamKey> stream;  // If it happens in stream order.
};

struct FreedAllocation {
    Allocation allocation;
    Freeing freeing;
};

// The live allocations, and the latest that were freed.
class Allocations {
public:
    static constexpr std::size_t freed_kept = 4096;

    void allocated(const Allocation& allocation);

    // Those that begin in a range. One that was born since the call `began` is another thread's, at the same address.
    void freed(std::uint64_t base, std::uint64_t size, Moment began, const Freeing& freeing);
    void context_ended(const void* context, const Freeing& freeing);

    Moment last_freed() const { return last_freed_.load(std::memory_order_relaxed); }

    // Null if it was not freed, or too long ago.
    const Trace* freed_at(const Allocation& allocation) const;

    std::optional<Allocation> live_at(std::uint64_t address) const;

    // The last allocation to hold the address by then, with its freeing if that had happened too.
    struct Past {
        Allocation allocation;
        std::optional<Freeing> freeing;
    };
    std::optional<Past> at(std::uint64_t address, Moment moment) const;

private:
    using Live = std::map<std::uint64_t, Allocation>;

    Live::const_iterator holder_of(std::uint64_t address) const;
    Live::iterator retire(Live::iterator entry, const Freeing& freeing);

    mutable std::mutex mutex_;
    Live live_;
    std::uint64_t lowest_ = UINT64_MAX;  // Of all so far. Most numbers lie outside, and need no search.
    std::uint64_t highest_ = 0;
    std::deque<FreedAllocation> freed_;  // The newest first.
    std::atomic<Moment> last_freed_ = 0;
};

}  // namespace launchcheck
