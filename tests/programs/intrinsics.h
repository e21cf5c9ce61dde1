// Instructions for the dry run's kernels, without the toolkit's headers that take long to compile.

#pragma once

#define GLOBAL_X (blockIdx.x * blockDim.x + threadIdx.x)

__device__ __forceinline__ unsigned in_shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

#define COPY_16(to, from) \
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(in_shared(to)), "l"(from) : "memory")
#define COMMIT_COPIES() asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES(left) asm volatile("cp.async.wait_group %0;" ::"n"(left) : "memory")
#define SYNC_CLUSTER() asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory")

__device__ __forceinline__ void init_barrier(void* barrier, unsigned count) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(in_shared(barrier)), "r"(count) : "memory");
}

__device__ __forceinline__ void arrive(void* barrier) {
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(in_shared(barrier)) : "memory");
}

__device__ __forceinline__ void await_phase(void* barrier, unsigned parity) {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            in_shared(barrier)),
        "r"(parity)
        : "memory");
}

__device__ __forceinline__ float* in_block(float* own, unsigned rank) {
    float* other = nullptr;
    asm("mapa.u64 %0, %1, %2;" : "=l"(other) : "l"(own), "r"(rank));
    return other;
}
