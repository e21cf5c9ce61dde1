// Knows the trace of each of one thread's launches and copies again, with no lock and no unwinding.
//
// A call's key is a hash of its kernel and of where each Python frame stands, or with no Python of its depth on the
// stack. Where native frames tell the user's line, their return addresses are compared too. A call that is not found is
// asked of the Tracer, which keeps the traces of all threads.
#pragma once

#include <cstdint>
#include <vector>

#include "callsite/tracer.h"

namespace launchcheck {

class SiteCache {
public:
    // `kind` and `depth` are as for the Tracer. This also starts to fetch the key's entry into the processor's cache.
    std::uint64_t key_of(const void* kind, std::uintptr_t depth);

    // False if the call is new. The trace is null if there was no room for it.
    [[gnu::always_inline]] bool find(std::uint64_t key, std::uintptr_t depth, const Trace*& trace) const {
        for (auto index = index_of(key); entries_[index].key != 0; index = (index + 1) & mask_) {
            const auto [its_key, known] = entries_[index];
            if (its_key != key && (its_key != (key | compares_returns) || !known->is_on_stack(depth))) continue;
            trace = known ? &known->trace : nullptr;
            return true;
        }
        return false;
    }

    const Trace* add(Tracer& tracer, const void* kind, std::uintptr_t depth);

private:
    struct Entry {
        std::uint64_t key = 0;  // 0 for a free entry. The lowest bit is set if the return addresses must be compared.
        const Tracer::Known* known = nullptr;
    };

    static constexpr std::uint64_t compares_returns = 1;
    static constexpr std::uint64_t stale_key = 2;  // No entry has it.

    std::size_t index_of(std::uint64_t key) const { return key >> 40 & mask_; }
    void insert(Entry entry);

    std::uint64_t generation_ = 0;  // Python's, as long as the entries and the walker hold.
    std::size_t mask_ = 255;
    std::vector<Entry> entries_{mask_ + 1};  // Open addressing, at most half full.
    Python::Walker walker_;
    std::size_t used_ = 0;
};

}  // namespace launchcheck
