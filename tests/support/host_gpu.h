// Runs a patch's check on the host, for one thread at a time.

#pragma once

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "instrument/patch/access_check.h"

namespace launchcheck::testing {

struct HostGpu {
    static inline std::uint32_t index = 0;  // Of the thread, in the first block.

    static inline std::uint32_t grid_id = 0;

    static std::uint32_t grid() { return grid_id; }
    static std::uint32_t block_x() { return 0; }
    static std::uint32_t block_yz() { return 0; }
    static std::uint32_t thread() { return index; }

    static std::uint32_t bit_width(std::uint64_t number) { return static_cast<std::uint32_t>(std::bit_width(number)); }
    static std::uint32_t load(const std::uint32_t& word) { return word; }
    template <class Value>
    static void store(Value& place, std::type_identity_t<Value> value) {
        place = value;
    }
    static std::uint32_t store_if_zero(std::uint32_t& word, std::uint32_t value) {
        return std::exchange(word, word == 0 ? value : word);
    }
    static std::uint32_t set_bits(std::uint32_t& word, std::uint32_t bits) { return std::exchange(word, word | bits); }
    static std::uint32_t raise(std::uint32_t& word, std::uint32_t value) {
        return std::exchange(word, std::max(word, value));
    }
    static void unlock(std::uint32_t& lock) { lock = 0; }
    static void fence_for_host() {}
    template <class Object>
    static Object& in_global_memory(Object& object) {
        return object;
    }
};

// As patch.cu does.
inline void check_access(patch::Table& table, const patch::Access& access, bool is_shared = false) {
    const patch::AccessCheck<HostGpu> check{table, access};
    if (is_shared) return check.in_shared_memory();
    if (!patch::AccessCheck<HostGpu>::is_as_before(table, access.instruction, access.address, access.bytes()))
        check.in_global_memory();
}

}  // namespace launchcheck::testing
