// Kernels that touch more bytes than their source names, or that rely on how the GPU works, and some that a dry run
// must survive. Above each stand the options with which `launchcheck check` judges it, and the rules that it breaks.

#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/ptx>

namespace ptx = cuda::ptx;
#define KERNEL extern "C" __global__ void

__device__ unsigned in_shared(const void* p) { return __cvta_generic_to_shared(p); }

// --grid 1 --block 128 --shared 28 --args buffer:1024,buffer:512
KERNEL seven_taps(const float* in, float* out) {
    extern __shared__ float weights[];
    if (threadIdx.x < 7) weights[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < 7; ++i) sum += weights[i] * in[threadIdx.x + i];
    out[threadIdx.x] = sum;
}

// --grid 1 --block 96 --shared 12 --args buffer:384,buffer:4
KERNEL three_warps(const float* in, float* out) {
    extern __shared__ float sums[];
    float sum = in[threadIdx.x];
    for (int by = 16; by > 0; by /= 2) sum += __shfl_down_sync(~0U, sum, by);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) *out = sums[0] + sums[1] + sums[2];
}

__constant__ __align__(16) float gravity[3];

// --grid 1 --block 32 --args buffer:128
KERNEL aligned_constant(float* out) { out[threadIdx.x] = gravity[0] + gravity[1] * gravity[2]; }

// --grid 1 --block 32 --args buffer:12,buffer:128
KERNEL aligned_argument(const float* __restrict__ in, float* out) {
    const auto* p = static_cast<const float*>(__builtin_assume_aligned(in, 16));
    out[threadIdx.x] = p[0] + p[1] * p[2];
}

// --grid 2 --block 1 --args buffer:8,0
// --grid 2 --block 1 --args buffer:8,1
KERNEL __cluster_dims__(2, 1, 1) signal_by_async_store(float* out, unsigned sender) {
    __shared__ int word;
    __shared__ std::uint64_t barrier;
    auto cluster = cooperative_groups::this_cluster();
    ptx::mbarrier_init(&barrier, 1);
    cluster.sync();
    if (cluster.block_rank() == sender) {
        out[0] = 2;
        ptx::st_async(cluster.map_shared_rank(&word, 1 - sender), 1, cluster.map_shared_rank(&barrier, 1 - sender));
    } else {
        const auto state =
            ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cluster, ptx::space_shared, &barrier, 4);
        while (!ptx::mbarrier_try_wait(ptx::sem_acquire, ptx::scope_cluster, &barrier, state)) {
        }
        out[1] = out[0] * 3;
    }
    cluster.sync();
}

// --grid 1 --block 102 --args buffer:102
KERNEL atomic_bytes(unsigned char* counts) {
    cuda::atomic_ref<unsigned char, cuda::thread_scope_device>{counts[threadIdx.x]}.fetch_add(1);
}

// --grid 1 --block 51 --args buffer:102
KERNEL atomic_shorts(unsigned short* highest) {
    cuda::atomic_ref<unsigned short, cuda::thread_scope_device>{highest[threadIdx.x]}.fetch_max(1);
}

// CUTLASS reaches the first block of a pair by this mask.
// --grid 2 --block 32 --args buffer:128
KERNEL __cluster_dims__(2, 1, 1) first_of_a_pair(float* out) {
    __shared__ float both[64];
    auto cluster = cooperative_groups::this_cluster();
    cluster.sync();
    const auto address = in_shared(&both[cluster.block_rank() * 32 + threadIdx.x]) & 0xfeffffff;
    asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(address), "f"(1.0F) : "memory");
    cluster.sync();
    if (cluster.block_rank() == 0) out[threadIdx.x] = both[threadIdx.x] + both[32 + threadIdx.x];
}

// --grid 1 --block 102 --args buffer:102
KERNEL shared_atomic_bytes(unsigned char* out) {
    __shared__ unsigned char counts[102];
    counts[threadIdx.x] = 0;
    __syncthreads();
    cuda::atomic_ref<unsigned char, cuda::thread_scope_block>{counts[threadIdx.x]}.fetch_add(1);
    __syncthreads();
    out[threadIdx.x] = counts[threadIdx.x];
}

// --grid 1 --block 32 --shared 14 --args buffer:14,buffer:128
KERNEL seven_shorts(const short* in, int* out) {
    extern __shared__ short shorts[];
    if (threadIdx.x < 7) shorts[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    int sum = 0;
    for (int i = 0; i < 7; ++i) sum += shorts[i] * (threadIdx.x + i);
    out[threadIdx.x] = sum;
}

// --grid 1 --block 32 --args buffer:16,buffer:128
// --grid 1 --block 32 --args buffer:12,buffer:128: buffer-overrun
KERNEL four_of_four(const float4* in, float* out) {
    const auto all = *in;
    out[threadIdx.x] = all.x + all.y * all.z + all.w;
}

// Each block writes to the other, by arithmetic on its rank.
// --grid 2 --block 32 --args buffer:256
KERNEL __cluster_dims__(2, 1, 1) other_of_a_pair(float* out) {
    __shared__ float given[32];
    auto cluster = cooperative_groups::this_cluster();
    cluster.sync();
    asm volatile("st.shared::cluster.f32 [%0], %1;" ::"r"(in_shared(&given[threadIdx.x]) ^ 1 << 24), "f"(1.0F)
                 : "memory");
    cluster.sync();
    out[blockIdx.x * 32 + threadIdx.x] = given[31 - threadIdx.x] + 1;
}

// The loop lacks its ++i.
KERNEL no_increment(float* x) {
    for (int i = 0; i < 10;) x[threadIdx.x] += 1;
}

KERNEL forever(float* /*x*/) {
    while (true) {
    }
}

KERNEL sleep_forever(float* /*x*/) {
    while (true) __nanosleep(100);
}

// What it reads was calculated from unwritten words.
// --grid 1 --block 256 --args buffer:4000,4,1: misaligned-access
// --grid 1 --block 256 --args buffer:4000,1,0: misaligned-access uninitialized-read
KERNEL odd_offset(float* x, int stride, int start) {
    __shared__ float a[256], b[256];
    const int t = threadIdx.x;
    if (stride == 0) a[t] = x[t];
    b[t] = a[t] + 1;
    __syncthreads();
    x[t] = *reinterpret_cast<float*>(reinterpret_cast<char*>(b) + stride * (t % 255) + start) + 1;
}
