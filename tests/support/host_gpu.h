// Runs a patch's check on the host, for one thread at a time.

#pragma once

#include <algorithm>
#include <utility>

#include "instrument/patch/access_check.h"

namespace launchcheck::testing {

struct HostGpu {
    static inline std::uint32_t index = 0;  // Of the thread, in the first block.

    static std::uint64_t block() { return 0; }
    static std::uint64_t thread() { return index; }

    template <class Word>
    static Word load(const Word& word) {
        return word;
    }
    static void store(std::uint32_t& word, std::uint32_t value) { word = value; }
    static std::uint64_t set_bits(std::uint64_t& word, std::uint64_t bits) { return std::exchange(word, word | bits); }
    static std::uint32_t raise(std::uint32_t& word, std::uint32_t value) {
        return std::exchange(word, std::max(word, value));
    }
    static bool try_lock(std::uint32_t& lock) { return std::exchange(lock, 1) == 0; }
    static void unlock(std::uint32_t& lock) { lock = 0; }
    static void fence_for_host() {}
};

// As patch.cu does.
inline void check_access(patch::Table& table, const patch::Access& access, bool is_shared = false) {
    const patch::AccessCheck<HostGpu> check{table, access};
    if (is_shared) return check.in_shared_memory();
    if (!patch::is_plainly_good(table, access.instruction, access.address, access.bytes)) check.in_global_memory();
}

}  // namespace launchcheck::testing
