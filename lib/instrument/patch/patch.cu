// The functions that the Sanitizer API calls from a patched kernel, with the arguments that its header
// sanitizer_patching.h gives them. Each returns 0, to let the thread go on. A launch that is not to be checked has no
// table.

#include "instrument/patch/directory.h"
#include "instrument/patch/tensor_copy.h"

namespace {

using namespace launchcheck::patch;
using std::uint32_t, std::uint64_t;

struct Gpu {
    // The low half of its id.
    __device__ static uint32_t grid() {
        uint32_t id = 0;
        asm("{ .reg .b64 id; mov.u64 id, %%gridid; cvt.u32.u64 %0, id; }" : "=r"(id));
        return id;
    }
    __device__ static uint32_t block_x() { return blockIdx.x; }
    __device__ static uint32_t block_yz() { return blockIdx.z << 16 | blockIdx.y; }
    __device__ static uint32_t thread() { return threadIdx.z << 22 | threadIdx.y << 11 | threadIdx.x; }

    __device__ static uint32_t bit_width(uint64_t number) { return 64 - __clzll(number); }
    __device__ static uint32_t load(const volatile uint32_t& word) { return word; }
    __device__ static void store(volatile uint32_t& word, uint32_t value) { word = value; }
    __device__ static void store(volatile uint64_t& word, uint64_t value) { word = value; }
    // In one instruction, so that no thread sees half of it.
    __device__ static void store(Buffer& to, const Buffer& buffer) {
        asm volatile("st.v2.u64 [%0], {%1, %2};" ::"l"(&to), "l"(buffer.base), "l"(buffer.end) : "memory");
    }
    __device__ static uint32_t store_if_zero(uint32_t& word, uint32_t value) { return atomicCAS(&word, 0, value); }
    __device__ static uint32_t set_bits(uint32_t& word, uint32_t bits) { return atomicOr(&word, bits); }
    __device__ static uint32_t raise(uint32_t& word, uint32_t value) { return atomicMax(&word, value); }
    __device__ static void unlock(uint32_t& lock) {
        __threadfence();
        store(lock, 0);
    }
    __device__ static void fence_for_host() { __threadfence_system(); }

    // That spares the compiler a test of the address space at each atomic operation.
    template <class Object>
    __device__ __forceinline__ static Object& in_global_memory(Object& object) {
        __builtin_assume(__isGlobal(&object));
        return object;
    }
};

using Check = AccessCheck<Gpu>;

constexpr uint32_t reads = 1;
constexpr uint32_t writes = 2;
constexpr uint32_t prefetches = 8;
constexpr uint32_t scopes = 0xf0;
constexpr uint32_t only_writes =
    0x100;  // An atomic operation whose result is dropped, and which ignores the old value.

// Code may read or swap a whole word for one byte in it, and the compiler widens a load of three elements to four.
__device__ __forceinline__ uint32_t form_of(uint32_t bytes, uint32_t flags) {
    const auto needed = (flags & reads) == 0 ? bytes : bytes <= 4 ? 1 : (flags & writes) != 0 ? bytes : bytes / 4 * 3;
    return Access::form_of(bytes, needed, (flags & writes) != 0) |
           ((flags & (reads | writes | only_writes)) == (reads | writes) ? Access::update_bit : 0) |
           ((flags & scopes) != 0 ? Access::strong_bit : 0);
}

// The compiler would keep the check in registers, unless its address escapes.
__device__ __forceinline__ Check& on_stack(Check&& check) {
    asm volatile("" ::"l"(&check) : "memory");
    return check;
}

__device__ __forceinline__ int check_copy(Table* table, uint64_t pc, CopiedBytes bytes, bool is_write) {
    if (table && bytes.first != 0)
        on_stack({*table, {bytes.first, static_cast<uint32_t>(pc), Access::form_of(1, 1, is_write)}})
            .as_copy_to(bytes.last);
    return 0;
}

// The lower half of `size` counts pieces of 16 bytes.
__device__ __forceinline__ CopiedBytes bulk_bytes(uint64_t address, uint32_t size) {
    const auto bytes = (size & 0xffff) * 16;
    return {bytes == 0 ? 0 : address, address + bytes - 1};
}

}  // namespace

extern "C" __device__ __noinline__ int launchcheck_global_access(void* data, uint64_t pc, uint64_t address,
                                                                 uint32_t bytes, uint32_t flags) {
    auto* const table = table_in<Gpu>(data);
    const auto instruction = static_cast<uint32_t>(pc);
    if (table && !Check::is_as_before(Gpu::in_global_memory(*table), instruction, address, bytes) &&
        (flags & prefetches) == 0)
        on_stack({*table, {address, instruction, form_of(bytes, flags)}}).in_global_memory();
    return 0;
}

extern "C" __device__ __noinline__ int launchcheck_shared_access(void* data, uint64_t pc, uint64_t address,
                                                                 uint32_t bytes, uint32_t flags) {
    auto* const table = table_in<Gpu>(data);
    if (table)
        Check{Gpu::in_global_memory(*table), {address, static_cast<uint32_t>(pc), form_of(bytes, flags)}}
            .in_shared_memory();
    return 0;
}

// A cp.async may read fewer bytes than its size, and has no source if it reads none.
extern "C" __device__ __noinline__ int launchcheck_copy(void* data, uint64_t pc, uint64_t source,
                                                        uint32_t /*destination*/, uint32_t bytes) {
    auto* const table = table_in<Gpu>(data);
    const auto instruction = static_cast<uint32_t>(pc);
    if (table && !Check::is_as_before(Gpu::in_global_memory(*table), instruction, source, bytes) && source != 0)
        on_stack({*table, {source, instruction, Access::form_of(bytes, 1, false)}}).in_global_memory();
    return 0;
}

extern "C" __device__ __noinline__ int launchcheck_bulk_load(void* data, uint64_t pc, uint64_t source,
                                                             uint32_t /*destination*/, uint32_t /*barrier*/,
                                                             uint32_t size) {
    auto* const table = table_in<Gpu>(data);
    return check_copy(table, pc, bulk_bytes(source, size), false);
}

// The upper half of `size` may be a mask, by which the copy leaves some bytes out.
extern "C" __device__ __noinline__ int launchcheck_bulk_store(void* data, uint64_t pc, uint64_t destination,
                                                              uint32_t /*source*/, uint32_t size) {
    auto* const table = table_in<Gpu>(data);
    return size >> 16 != 0 ? 0 : check_copy(table, pc, bulk_bytes(destination, size), true);
}

// The layout of a map is known only for sm_90.
extern "C" __device__ __noinline__ int launchcheck_tensor_load(void* data, uint64_t pc, const TensorMap* map,
                                                               uint32_t /*destination*/, uint32_t /*barrier*/, int x,
                                                               int y, int z, int u, int v, uint32_t rank) {
#if __CUDA_ARCH__ == 900
    auto* const table = table_in<Gpu>(data);
    if (table) check_copy(table, pc, copied_bytes(*map, {x, y, z, u, v}, rank), false);
#endif
    return 0;
}
