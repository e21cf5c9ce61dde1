// The functions that the Sanitizer API calls from a patched kernel, with the arguments that its header
// sanitizer_patching.h gives them. Each returns 0, to let the thread go on. A launch that is not to be checked has no
// table.

#include "instrument/patch/access_check.h"

namespace {

using namespace launchcheck::patch;
using std::uint32_t, std::uint64_t;

struct Gpu {
    __device__ static uint64_t packed(uint3 place) { return uint64_t{place.z << 16 | place.y} << 32 | place.x; }
    __device__ static uint64_t block() { return packed(blockIdx); }
    __device__ static uint64_t thread() { return packed(threadIdx); }

    template <class Word>
    __device__ static Word load(const Word& word) {
        return static_cast<const volatile Word&>(word);
    }
    __device__ static void store(uint32_t& word, uint32_t value) { static_cast<volatile uint32_t&>(word) = value; }
    __device__ static uint64_t set_bits(uint64_t& word, uint64_t bits) {
        return atomicOr(reinterpret_cast<unsigned long long*>(&word), bits);
    }
    __device__ static uint32_t raise(uint32_t& word, uint32_t value) { return atomicMax(&word, value); }
    __device__ static bool try_lock(uint32_t& lock) {
        if (atomicCAS(&lock, 0, 1) != 0) return false;
        __threadfence();
        return true;
    }
    __device__ static void unlock(uint32_t& lock) {
        __threadfence();
        store(lock, 0);
    }
    __device__ static void fence_for_host() { __threadfence_system(); }
};

constexpr uint32_t reads = 1;
constexpr uint32_t writes = 2;
constexpr uint32_t prefetches = 8;

// Code may read or swap a whole word for one byte in it, and the compiler widens a load of three elements to four.
__device__ __forceinline__ Access access_of(uint64_t instruction, uint64_t address, uint32_t bytes, uint32_t flags) {
    const auto needed = (flags & reads) == 0 ? bytes : bytes <= 4 ? 1 : (flags & writes) != 0 ? bytes : bytes / 4 * 3;
    return {instruction, address, bytes, needed, (flags & writes) != 0};
}

}  // namespace

extern "C" __device__ __noinline__ int launchcheck_global_access(Table* table, uint64_t instruction, uint64_t address,
                                                                 uint32_t bytes, uint32_t flags) {
    if (table && (flags & prefetches) == 0 && !is_plainly_good(*table, instruction, address, bytes))
        AccessCheck<Gpu>{*table, access_of(instruction, address, bytes, flags)}.in_global_memory();
    return 0;
}

extern "C" __device__ __noinline__ int launchcheck_shared_access(Table* table, uint64_t instruction, uint64_t address,
                                                                 uint32_t bytes, uint32_t flags) {
    if (table && address % shared_window + bytes > table->shared_end)
        AccessCheck<Gpu>{*table, access_of(instruction, address, bytes, flags)}.in_shared_memory();
    return 0;
}

// A cp.async may read fewer bytes than its size, and has no source if it reads none.
extern "C" __device__ __noinline__ int launchcheck_copy(Table* table, uint64_t instruction, uint64_t source,
                                                        uint32_t /*destination*/, uint32_t bytes) {
    if (table && source != 0 && !is_plainly_good(*table, instruction, source, bytes))
        AccessCheck<Gpu>{*table, {instruction, source, bytes, 1}}.in_global_memory();
    return 0;
}
