#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "model/digest.h"
#include "model/site.h"
#include "model/witness.h"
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
        part,     // It lies within another, as a tensor does in its framework's pool, and ends with that at the latest.
    };

    std::uint64_t base = 0;
    std::uint64_t size = 0;
    Kind kind = Kind::device;
    const void* context = nullptr;
    Moment born = 0;
    const Trace* trace = nullptr;  // Null for one in stream order, which is cheap and so never a framework's pool.

    bool is_in_stream_order() const { return kind == Kind::pooled || kind == Kind::graph; }
    bool holds(std::uint64_t address) const { return address - base < size; }
    bool ends_with_context() const { return kind == Kind::device || kind == Kind::unified; }
    bool comes_back_in_other_pieces() const { return kind == Kind::mapped || kind == Kind::graph; }
};

struct Freeing {
    Moment at = 0;
    const Trace* trace = nullptr;
    std::optional<StreamKey> stream;  // If it happens in stream order.
};

// The live allocations with the parts within them, and the latest of each that were freed. An address stands for the
// innermost range that holds it.
class MemoryMap {
public:
    static constexpr std::size_t freed_kept = 4096;

    void allocated(const Allocation& allocation);

    // The allocations that begin in a range. One that was born since the call `began` is another thread's, at the same
    // address.
    void freed(std::uint64_t base, std::uint64_t size, Moment began, const Freeing& freeing);
    void part_freed(std::uint64_t base, const Freeing& freeing);
    void context_ended(const void* context, const Freeing& freeing);

    Moment last_freed() const { return last_freed_.load(std::memory_order_relaxed); }

    // Of the live ranges. It is the same whenever they are, as in each round of a loop that allocates and frees.
    std::uint64_t digest() const { return digest_.load(std::memory_order_relaxed); }
    // It changes the digest for good, since a kernel's handle may now come back for other code.
    void code_unloaded() { digest_ += Digest::factor; }

    // Null if it was not freed, or too long ago.
    const Trace* freed_at(const Allocation& allocation) const;

    std::optional<Allocation> live_at(std::uint64_t address) const;

    // The last range to hold the address by then, with its freeing if that had happened too.
    struct Past {
        Allocation allocation;
        std::optional<Freeing> freeing;
    };
    std::optional<Past> at(std::uint64_t address, Moment moment) const;

    // The bounds for a pointer into what the driver knows as the allocation `whole`.
    Extent bounds_within(Extent whole, std::uint64_t address) const;

private:
    // Ranges that do not overlap.
    struct Layer {
        using Live = std::map<std::uint64_t, Allocation>;

        Live live;
        std::deque<Past> freed;             // The newest first.
        std::uint64_t lowest = UINT64_MAX;  // Of all so far. Most numbers lie outside, and need no search.
        std::uint64_t highest = 0;

        const Allocation* holder_of(std::uint64_t address) const;
        std::optional<Past> at(std::uint64_t address, Moment moment) const;
        Extent clear(Extent range);
    };

    Layer::Live::iterator retire(Layer& layer, Layer::Live::iterator entry, const Freeing& freeing);

    mutable std::mutex mutex_;
    Layer allocations_;
    Layer parts_;
    std::atomic<Moment> last_freed_ = 0;
    std::atomic<std::uint64_t> digest_ = 0;
};

}  // namespace launchcheck
