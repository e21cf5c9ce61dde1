// Correct kernels whose PTX needs a newer toolkit than the tests do. Above each stand its options for `check`.

#include <cuda/ptx>

namespace ptx = cuda::ptx;
#define KERNEL extern "C" __global__ void

__device__ unsigned in_shared(const void* p) { return __cvta_generic_to_shared(p); }

// --grid 1 --block 1 --args buffer:4
// --grid 1 --block 1 --args buffer:3: buffer-overrun
KERNEL masked_bulk_store(float* out) {
    __shared__ __align__(16) float tile[4];
    tile[0] = 1;
    ptx::fence_proxy_async();
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 16, %2;" ::"l"(out),
                 "r"(in_shared(tile)), "h"(short{0xf})
                 : "memory");
    ptx::cp_async_bulk_commit_group();
    ptx::cp_async_bulk_wait_group(ptx::n32_t<0>{});
}

// --grid 1 --block 1 --args buffer:16
// --grid 1 --block 1 --args buffer:12: buffer-overrun
KERNEL store_with_sinks(float* out) {
    asm volatile("st.global.v8.f32 [%0], {%1, %1, %1, %1, _, _, _, _};" ::"l"(out), "f"(1.0F) : "memory");
}

// --grid 1 --block 1 --args buffer:4
// --grid 1 --block 1 --args buffer:3: buffer-overrun
KERNEL bulk_load_of_a_tail(const float* in) {
    __shared__ __align__(16) float tile[4];
    __shared__ std::uint64_t barrier;
    ptx::mbarrier_init(&barrier, 1);
    ptx::fence_proxy_async();
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier, 16);
    asm volatile(
        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob [%0], [%1], 16, 0, 12, [%2];" ::"r"(
            in_shared(tile)),
        "l"(in), "r"(in_shared(&barrier))
        : "memory");
    while (!ptx::mbarrier_try_wait_parity(&barrier, 0)) {
    }
}
