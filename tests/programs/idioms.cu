// Kernels that touch more bytes than their source names, or that rely on how the GPU works, and some that a dry run
// must survive. Above each stand the options with which `launchcheck check` judges it, and the rules that it breaks.

#include <cooperative_groups.h>

#include <cuda/atomic>
#include <cuda/pipeline>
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

// The pipeline counts its producers with an atomic, and gives that count to its barriers.
// --grid 1 --block 64 --args buffer:640,buffer:640,5
// --grid 1 --block 64 --args buffer:640,buffer:636,5: buffer-overrun
KERNEL pipeline_with_roles(const float* in, float* out, int tiles) {
    __shared__ float stages[2][32];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    const bool produces = threadIdx.x < 32;
    const auto role = produces ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer;
    auto pipeline = cuda::make_pipeline(cooperative_groups::this_thread_block(), &state, role);
    const int lane = threadIdx.x % 32;
    for (int tile = 0; tile < tiles; ++tile) {
        if (produces) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&stages[tile % 2][lane], &in[tile * 32 + lane], sizeof(float), pipeline);
            pipeline.producer_commit();
        } else {
            pipeline.consumer_wait();
            out[tile * 32 + lane] = stages[tile % 2][31 - lane] * 2;
            pipeline.consumer_release();
        }
    }
}

// The first warp arrives, and then waits at the same barrier for the answer.
// --grid 1 --block 64 --args buffer:128
// --grid 1 --block 64 --args buffer:124: buffer-overrun
KERNEL arrive_then_wait(float* x) {
    __shared__ float cells[32];
    if (threadIdx.x < 32) {
        cells[threadIdx.x] = threadIdx.x;
        asm volatile("bar.arrive 1, 64; bar.sync 1, 64;" ::: "memory");
        x[threadIdx.x] = cells[31 - threadIdx.x];
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        cells[threadIdx.x - 32] *= 2;
        asm volatile("bar.arrive 1, 64;" ::: "memory");
    }
}

// --grid 1 --block 96 --args buffer:384,buffer:384: shared-race
KERNEL race_after_ldcg(const float* in, float* out) {
    __shared__ float cell[96];
    cell[threadIdx.x] = __ldcg(in + threadIdx.x);
    out[threadIdx.x] = cell[95 - threadIdx.x] * 2;
}

// --grid 1 --block 96 --args buffer:384: shared-race
KERNEL fence_for_barrier(float* x) {
    __shared__ float cell[96];
    cell[threadIdx.x] = x[threadIdx.x];
    __threadfence_block();
    x[threadIdx.x] = cell[95 - threadIdx.x] * 2;
}

// Only the last 32 threads are of one warp.
// --grid 1 --block 64 --args buffer:512
// --grid 1 --block 128 --args buffer:512: shared-race
KERNEL volatile_tail(float* x) {
    __shared__ volatile float cells[128];
    const unsigned t = threadIdx.x;
    cells[t] = x[t];
    __syncthreads();
    for (unsigned step = blockDim.x / 2; step > 0; step /= 2) {
        if (t < step) cells[t] = cells[t] + cells[t + step];
    }
    if (t == 0) x[0] = cells[0];
}

// As in CUSP, the upper lanes read cells of the next warp, and their sums are dropped.
// --grid 1 --block 128 --args buffer:512,buffer:16
KERNEL volatile_sum_by_warp(const float* x, float* sums) {
    __shared__ volatile float cells[128 + 16];
    float sum = cells[threadIdx.x] = x[threadIdx.x];
    for (int step = 16; step > 0; step /= 2) cells[threadIdx.x] = sum = sum + cells[threadIdx.x + step];
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
}

// --grid 1 --block 1 --args buffer:5600,1500
// --grid 1 --block 1 --args buffer:4000,1500: buffer-overrun
KERNEL ring(int* out, int n) {
    for (int i = 0; i < n; ++i) out[i % 1400] = i;
}

// --grid 1 --block 32 --args buffer:128000004,1000000,1000000
// --grid 1 --block 32 --args buffer:128000004,1000000,1000001: global-race
KERNEL chunk_too_long(int* out, int size, int count) {
    for (int i = 0; i < count; ++i) out[threadIdx.x * size + i] = threadIdx.x;
}

// --grid 26 --block 32,4 --args buffer:13056,buffer:408,102
// --grid 25 --block 32,4 --args buffer:13056,buffer:408,102: grid-too-small
KERNEL short_rows(const int* x, int* out, int rows) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    int sum = __reduce_add_sync(~0u, x[row * 32 + threadIdx.x] + 1);
    if (threadIdx.x == 0) out[rows - 1 - row] = sum;
}

// --grid 32 --block 128 --args buffer:16000,buffer:4,4000
// --grid 31 --block 128 --args buffer:16000,buffer:4,3968
// --grid 16 --block 128 --args buffer:16000,buffer:4,4000
// --grid 31 --block 128 --args buffer:16000,buffer:4,4000: grid-too-small
KERNEL short_total(const int* x, int* out, int n) {
    __shared__ int part[128];
    int i = blockIdx.x * 128 + threadIdx.x;
    part[threadIdx.x] = i < n ? x[i] + 1 : 0;
    __syncthreads();
    for (int half = 64; half; half /= 2) {
        if (threadIdx.x < half) part[threadIdx.x] += part[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) atomicAdd(out, part[0]);
}

// Seven tiles are a chunk, although the eighth is partial.
// --grid 16 --block 32,32 --args buffer:40000,100,100
// --grid 7 --block 32,32 --args buffer:40000,100,100
// --grid 12 --block 32,32 --args buffer:40000,100,100: grid-too-small
KERNEL flat_tiles(float* out, int rows, int columns) {
    const int across = (columns + 31) / 32;
    const int row = blockIdx.x / across * 32 + threadIdx.y;
    const int column = blockIdx.x % across * 32 + threadIdx.x;
    if (row < rows && column < columns) out[row * columns + column] = 1;
}

// --grid 2 --block 1024 --args buffer:4294968320,4294968320
// --grid 1 --block 1024 --args buffer:4294968320,4294968320: grid-too-small
KERNEL narrowed_count(char* bytes, size_t count) {
    if (const auto i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count) bytes[i] = 1;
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
