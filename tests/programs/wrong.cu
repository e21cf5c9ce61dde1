// Kernels whose launches in support/dry_run_cases.h are legal but wrong, each beside its corrected version.

#include "intrinsics.h"

__device__ float weights[100];

extern "C" {

__global__ void unchecked_product(float* out, int /*rows*/, int columns) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    const int column = blockIdx.y * blockDim.y + threadIdx.y;
    out[row * columns + column] = row;  // @unchecked_product
}

__global__ void checked_product(float* out, int rows, int columns) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    const int column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns) out[row * columns + column] = row;
}

__global__ void cells(float* out, int rows, int lanes) {
    [[maybe_unused]] const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (y < rows && threadIdx.x < lanes) out[(z * rows + y) * lanes + threadIdx.x] = 1;
}

__global__ void barrier_for_some(float* out, int waiting) {
    __shared__ float lanes[512];
    lanes[threadIdx.x] = threadIdx.x;
    if (threadIdx.x < waiting) __syncthreads();  // @barrier_for_some
    out[threadIdx.x] = lanes[511 - threadIdx.x];
}

__global__ void exit_before_barrier(float* out, int count) {
    __shared__ float lanes[512];
    if (threadIdx.x >= count) return;
    lanes[threadIdx.x] = threadIdx.x;
    __syncthreads();  // @exit_before_barrier
    out[threadIdx.x] = lanes[count - 1 - threadIdx.x];
}

__global__ void add_matrices(float* sum, const float* a, int n) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column < n && row < n) sum[row * n + column] = a[row * n + column] + 1;  // @add_matrices
}

__global__ void scale(float* data, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] *= 2;  // @scale
}

__global__ void scale_from(float* data, int first, int n) {
    const int i = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] *= 2;
}

__global__ void one_too_many(float* data, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) data[i] = 0;  // @one_too_many
}

__global__ void shared_by_block(int* out, int side) {
    __shared__ int sh[64];
    sh[blockIdx.x * side + threadIdx.x + side] = threadIdx.x;  // @shared_by_block
    __syncthreads();
    out[blockIdx.x * side + threadIdx.x] = sh[threadIdx.x];
}

__global__ void shared_by_thread(int* out, int side) {
    __shared__ int sh[64];
    sh[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[blockIdx.x * side + threadIdx.x] = sh[side - 1 - threadIdx.x];
}

__global__ void reverse(float* data) {
    extern __shared__ float held[];
    held[threadIdx.x] = data[threadIdx.x];  // @reverse
    __syncthreads();
    data[threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
}

__global__ void narrow_index(int* seen, int billions) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < billions * 1000000000LL) seen[i & 1023] = 1;
}

__global__ void wide_index(int* seen, int billions) {
    const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < billions * 1000000000LL) seen[i & 1023] = 1;
}

__global__ void packed_id(unsigned* last, unsigned least) {
    const unsigned id = (blockIdx.x << 20) + (blockIdx.y << 8) + threadIdx.x;
    if (id >= least) *last = id;
}

__global__ void after_long_loop(float* out, int rounds) {
    float sum = 1;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) sum = sum * 0.999F + 1;
    out[GLOBAL_X] = sum;  // @after_long_loop
}

__global__ void last_iteration(float* out, int n) {
    for (int i = threadIdx.x; i <= n; i += blockDim.x) out[i] = 1;  // @last_iteration
}

__global__ void last_tile(float* out, const float* in, int tiles) {
    __shared__ float stages[3][64];
    float sum = 0;
    for (int tile = 0, stage = 0; tile <= tiles; ++tile, stage = stage == 2 ? 0 : stage + 1) {
        stages[stage][threadIdx.x] = in[tile * 64 + threadIdx.x];  // @last_tile
        __syncthreads();
        sum += stages[stage][63 - threadIdx.x];
    }
    out[threadIdx.x] = sum;
}

__global__ void data_branch(float* out, const float* in) {
    if (in[0] < 0) return;  // @data_branch
    out[GLOBAL_X] = 1;
}

__global__ void after_data_branch(float* out, float* in) {
    if (in[threadIdx.x] < 0) in[threadIdx.x] = 0;
    while (in[256 + threadIdx.x] > 1) in[256 + threadIdx.x] /= 2;
    out[threadIdx.x] = 1;  // @after_data_branch
}

__global__ void rotate(int* out) {
    extern __shared__ int ring[];
    ring[(threadIdx.x + 1) % blockDim.x] = threadIdx.x;  // @rotate
    __syncthreads();
    out[GLOBAL_X] = ring[(threadIdx.x + 2) % blockDim.x];
}

__global__ void exit_after_flag(float* out, int* flag, int n) {
    __shared__ float held[256];
    if (threadIdx.x == 0) *flag = 1;
    held[threadIdx.x] = out[threadIdx.x];
    if (threadIdx.x >= n) return;
    __syncthreads();  // @exit_after_flag
    out[threadIdx.x] = held[n - 1 - threadIdx.x];
}

__global__ void exit_an_iteration_early(const float* data, float* firsts, int count) {
    __shared__ float lines[2][2][32];
    for (int row = threadIdx.y, turn = 0; row < count; row += blockDim.y, turn ^= 1) {
        lines[turn][threadIdx.y][threadIdx.x] = data[row * 32 + threadIdx.x];
        __syncthreads();  // @exit_an_iteration_early
        if (threadIdx.x == 31) firsts[row] = lines[turn][threadIdx.y][0];
    }
}

__global__ void in_header(int* out) {
    atomicAdd(&out[GLOBAL_X], 1);  // @in_header
}

__global__ void __cluster_dims__(2, 1, 1) after_cluster_sync(float* out) {
    SYNC_CLUSTER();
    out[GLOBAL_X] = 1;  // @after_cluster_sync
}

__global__ void by_bytes(float* out) {
    out[(blockIdx.x << 8) | (threadIdx.x & 255)] = 1;  // @by_bytes
}

__global__ void by_shuffle(float* out) {
    const int warp = __shfl_sync(~0U, GLOBAL_X / 32, 0);
    out[warp * 32 + threadIdx.x % 32] = 1;  // @by_shuffle
}

__global__ void by_first_bit(float* out) {
    out[GLOBAL_X + __ffs(blockDim.x) - 9] = 1;  // @by_first_bit
}

__global__ void by_shared_index(float* out) {
    __shared__ int start;
    if (threadIdx.x == 0) start = blockIdx.x * blockDim.x;
    __syncthreads();
    out[start + threadIdx.x] = 1;  // @by_shared_index
}

__global__ void by_ceiling(float* out, int n) {
    for (int tile = 0; tile < ceilf(n / 256.0F); ++tile) out[tile * 256 + threadIdx.x] = 1;  // @by_ceiling
}

__global__ void half_atomic(unsigned* out) {
    asm volatile("red.add.noftz.f16x2 [%0], %1;" ::"l"(out + GLOBAL_X), "r"(0) : "memory");  // @half_atomic
}

#define STORE_TILE "wmma.store.d.sync.aligned.row.m16n16k16.f32 [%0], {%1, %1, %1, %1, %1, %1, %1, %1}, %2;"
__global__ void tile_store(float* out, int stride) {
    asm volatile(STORE_TILE::"l"(out), "f"(1.0F), "r"(2 * stride) : "memory");  // @tile_store
}

#define LOAD_ROWS "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];"
__global__ void matrix_rows(unsigned* out, int first) {
    __shared__ uint4 rows[32];
    rows[threadIdx.x] = {};
    __syncwarp();
    unsigned pair = 0;
    asm volatile(LOAD_ROWS : "=r"(pair) : "r"(in_shared(rows + first + threadIdx.x)) : "memory");  // @matrix_rows
    out[threadIdx.x] = pair;
}

__global__ void copy_tail(float* out, const float4* in) {
    __shared__ float4 stage[64];
    COPY_16(stage + threadIdx.x, in + GLOBAL_X);  // @copy_tail
    COMMIT_COPIES();
    AWAIT_COPIES(0);
    out[GLOBAL_X] = stage[threadIdx.x].x;
}

__global__ void copy_unawaited(float* out, const float4* in, int commits) {
    __shared__ float4 stage[64];
    COPY_16(stage + threadIdx.x, in + threadIdx.x);
    for (int i = 0; i < commits; ++i) COMMIT_COPIES();
    AWAIT_COPIES(1);
    __syncthreads();
    out[threadIdx.x] = stage[63 - threadIdx.x].x;  // @copy_unawaited
}

__global__ void rounded_up(float* out) {
    extern __shared__ char bytes[];
    auto* const floats = reinterpret_cast<float*>((reinterpret_cast<size_t>(bytes + 4) + 15) & ~size_t{15});
    floats[threadIdx.x] = 1;  // @rounded_up
    __syncthreads();
    out[threadIdx.x] = floats[0];
}

__global__ void past_variable() {
    weights[threadIdx.x] = 1;  // @past_variable
}

__global__ void misaligned(float* data, int skipped) {
    reinterpret_cast<double*>(data + skipped)[threadIdx.x] = 1;  // @misaligned
}

__global__ void swap_in_warp(float* data, int lanes_of_a_group) {
    __shared__ float cells[32];
    cells[threadIdx.x] = data[threadIdx.x];
    __syncwarp(~0U >> (32 - lanes_of_a_group) << (threadIdx.x / lanes_of_a_group * lanes_of_a_group));
    data[threadIdx.x] = cells[threadIdx.x ^ 16];  // @swap_in_warp
}

__global__ void one_barrier_an_iteration(float* data, int rounds) {
    __shared__ float cells[128];
    cells[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
        const float next = cells[(threadIdx.x + 1) % 128];  // @one_barrier_an_iteration
        __syncthreads();
        cells[threadIdx.x] = next + 1;
    }
    data[threadIdx.x] = cells[threadIdx.x];
}

__global__ void result_overwritten(float* data) {
    __shared__ float cells[128];
    cells[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    const float first = cells[0];
    cells[threadIdx.x] = data[threadIdx.x] - first;  // @result_overwritten
    __syncthreads();
    data[threadIdx.x] = cells[127 - threadIdx.x];
}

__global__ void same_cell(float* data) {
    __shared__ float cells[32];
    const int at = threadIdx.y * 32 + threadIdx.x;
    cells[threadIdx.x] = data[at];  // @same_cell
    __syncthreads();
    data[at] = cells[31 - threadIdx.x];
}

__global__ void long_sum(float* data) {
    __shared__ float cells[1024];
    cells[threadIdx.x] = data[threadIdx.x];
    if (threadIdx.x != 0) return;
    float sum = 0;
#pragma unroll 1
    for (int i = 0; i < blockDim.x; ++i) sum += cells[i];  // @long_sum
    data[1024] = sum;
}

__global__ void handed_over(float* data, int producers) {
    __shared__ float cells[64];
    __shared__ unsigned long long full;
    if (threadIdx.x == 0) init_barrier(&full, producers);
    __syncthreads();
    if (threadIdx.x < 64) {
        cells[threadIdx.x] = data[threadIdx.x];
        if (threadIdx.x < producers) arrive(&full);
        return;
    }
    await_phase(&full, 0);
    data[threadIdx.x] = cells[threadIdx.x - 64];  // @handed_over
}

__global__ void __cluster_dims__(2, 1, 1) from_neighbour(float* data, int waits) {
    __shared__ float cells[32];
    SYNC_CLUSTER();
    cells[threadIdx.x] = data[GLOBAL_X];
    if (waits) SYNC_CLUSTER();
    data[GLOBAL_X] = in_block(cells, ~blockIdx.x & 1)[threadIdx.x];  // @from_neighbour
    SYNC_CLUSTER();
}

__global__ void chain(int* data) {
    if (blockIdx.x != 0) data[blockIdx.x] = data[blockIdx.x - 1] + 1;  // @chain
}

__global__ void plain_total(float* total, const float* data) {
    *total += data[threadIdx.x];  // @plain_total
}

__global__ void lanes_below(unsigned* data) {
    data[threadIdx.x] = __ballot_sync((1U << threadIdx.x) - 1, data[threadIdx.x] == 0);  // @lanes_below
}

__global__ void shuffle_for_some(float* data, int lanes) {
    float value = data[threadIdx.x];
    if (threadIdx.x < lanes) value += __shfl_down_sync(~0U, value, 1);  // @shuffle_for_some
    __syncthreads();
    data[threadIdx.x] = value;
}

__global__ void unwritten_tail(float* total, const float* data, int n) {
    __shared__ float cells[64];
    if (threadIdx.x < n) cells[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    if (threadIdx.x < 32) total[threadIdx.x] = cells[threadIdx.x] + cells[threadIdx.x + 32];  // @unwritten_tail
}

__global__ void unzeroed_count(int* total) {
    __shared__ int count;
    atomicAdd(&count, 1);  // @unzeroed_count
    __syncthreads();
    if (threadIdx.x == 0) *total = count;
}
}
