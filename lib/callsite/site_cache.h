// Knows the trace of each of one thread's launches and copies again, with no lock and no unwinding.
//
// A call's key is a hash of its kernel and of where each Python frame stands, or with no Python of its depth on the
// stack. Where native frames tell the user's line, their return addresses are compared too. A call that is not found is
// asked of the Tracer, which keeps the traces of all threads.
#pragma once

#include <cstdint>
#include <vector>

#include "callsite/tracer.h"
#include "model/digest.h"

namespace launchcheck {

class SiteCache {
public:
    struct Entry {
        std::uint64_t key = 0;  // 0 for a free entry. The lowest bit is set if the return addresses must be compared.
        const Tracer::Known* known = nullptr;

        // Null if there was no room for it.
        const Trace* trace() const { return known ? &known->trace : nullptr; }
    };

    // `kind` and `depth` are as for the Tracer. This also starts to fetch the key's entry into the processor's cache.
    [[gnu::always_inline]] std::uint64_t key_of(const void* kind, std::uintptr_t depth) {
        if (generation_ != Python::generation()) [[unlikely]]
            return stale_key;
        auto python = walker_.hash();
        if (stack_on_loan.load(std::memory_order_relaxed)) [[unlikely]]
            python += borrowed_hash();
        Digest digest{python != 0 ? python : depth};
        digest.add(reinterpret_cast<std::uintptr_t>(kind));
        const auto key = (digest.value | 2 * stale_key) & ~compares_returns;
        __builtin_prefetch(&entries_[index_of(key)]);
        return key;
    }

    // Null if the call is new.
    [[gnu::always_inline]] const Entry* find(std::uint64_t key, std::uintptr_t depth) const {
        const auto& first = entries_[index_of(key)];
        if (first.key == key) [[likely]]
            return &first;
        return search(key, depth);
    }

    const Trace* add(Tracer& tracer, const void* kind, std::uintptr_t depth);

private:
    static constexpr std::uint64_t compares_returns = 1;
    static constexpr std::uint64_t stale_key = 2;  // No entry has it.

    std::size_t index_of(std::uint64_t key) const { return key >> 40 & mask_; }
    const Entry* search(std::uint64_t key, std::uintptr_t depth) const;
    void insert(Entry entry);

    std::uint64_t generation_ = 0;  // Python's, as long as the entries and the walker hold.
    std::size_t mask_ = 255;
    std::vector<Entry> entries_{mask_ + 1};  // Open addressing, at most a quarter full.
    Python::Walker walker_;
    std::size_t used_ = 0;
};

}  // namespace launchcheck
