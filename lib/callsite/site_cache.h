// Knows the trace of each of one thread's launches and copies again, with no lock and no unwinding.
//
// A call's key is a hash of its kernel, its depth on the native stack and where each Python frame stands. Where native
// frames tell the user's line, their return addresses are compared too. A call that is not found is asked of the
// Tracer, which keeps the traces of all threads.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "callsite/tracer.h"

namespace launchcheck {

class SiteCache {
public:
    // `kind` and `depth` are as for the Tracer. This also starts to fetch the key's entry into the processor's cache.
    std::uint64_t key_of(const void* kind, std::uintptr_t depth) const;
    // Nothing if the call is new. The trace is null if there was no room for it.
    std::optional<const Trace*> find(std::uint64_t key) const;
    const Trace* add(Tracer& tracer, const void* kind, std::uintptr_t depth);

private:
    struct Entry {
        std::uint64_t key = 0;  // 0 for a free entry. The lowest bit is set if the return addresses must be compared.
        const Tracer::Known* known = nullptr;
    };

    static constexpr std::size_t first_size = 256;

    std::size_t index_of(std::uint64_t key) const { return key >> 40 & (entries_.size() - 1); }
    void insert(Entry entry);

    std::uint64_t generation_ = 0;  // Python's, as long as the entries and the walker hold.
    Python::Walker walker_;
    std::vector<Entry> entries_{first_size};  // Open addressing, at most half full.
    std::size_t used_ = 0;
};

}  // namespace launchcheck
