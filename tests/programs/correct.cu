// Correct kernels in the usual styles. support/dry_run_cases.h has their launches, none of which may give a finding.

#include "intrinsics.h"

#define GLOBAL_Y (blockIdx.y * blockDim.y + threadIdx.y)
#define GRID_X (gridDim.x * blockDim.x)

struct Span {
    float* data;
    int size;
    int step;
};

struct Pair {
    Span in;
    Span out;
};

__device__ __noinline__ int index_from_call() { return GLOBAL_X; }

__device__ float warp_sum(float value) {
    for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0U, value, step);
    return value;
}

extern "C" {

__global__ void guarded(float* y, const float* x, int n) {
    if (const int i = GLOBAL_X; i < n) y[i] += 2 * x[i];
}
__global__ void exact_fit(float* y) { y[GLOBAL_X] = 1; }
__global__ void early_exit(float* y, int n) {
    if (GLOBAL_X >= n) return;
    y[GLOBAL_X] = sqrtf(y[GLOBAL_X]);
}
__global__ void block_exit(float* y, int blocks) {
    __shared__ float tile[128];
    if (blockIdx.x >= blocks) return;
    tile[threadIdx.x] = y[GLOBAL_X];
    __syncthreads();
    y[GLOBAL_X] = tile[127 - threadIdx.x];
}
__global__ void clamped(float* y, const float* x, int n) {
    const int i = min(static_cast<int>(GLOBAL_X), n - 1);
    y[i] = x[max(i - 1, 0)];
}
__global__ void backwards(float* y, int n) {
    if (const int i = n - 1 - GLOBAL_X; i >= 0) y[i] = i;
}
__global__ void interior(float* y, const float* x, int n) {
    if (const unsigned i = GLOBAL_X; i - 1 < n - 2) y[i] = x[i - 1] + x[i + 1];
}
__global__ void periodic(float* y, const float* x, int n) {
    if (const int i = GLOBAL_X; i < n) y[i] = x[(i + 1) % n] - x[(i + n - 1) % n];
}
__global__ void one_based(float* y, int n) {
    float* const from_one = y - 1;
    if (const int i = GLOBAL_X + 1; i <= n) from_one[i] = i;
}
__global__ void grid_stride(float* y, int n) {
    for (int i = GLOBAL_X; i < n; i += GRID_X) y[i] = i;
}
__global__ void grid_stride_wide(float* y, int n) {
    for (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < n; i += size_t{gridDim.x} * blockDim.x) y[i] = 1;
}
__global__ void given_stride(float* y, int n, int stride) {
    for (int i = GLOBAL_X; i < n; i += stride) y[i] = i;
}
__global__ void grid_stride_2d(float* y, int width, int height) {
    for (int row = GLOBAL_Y; row < height; row += gridDim.y * blockDim.y) {
        for (int column = GLOBAL_X; column < width; column += GRID_X) y[row * width + column] = 1;
    }
}
__global__ void block_per_row(float* y, int width) {
    for (int column = threadIdx.x; column < width; column += blockDim.x) y[blockIdx.x * width + column] = 1;
}
__global__ void four_together(float* y, int n) {
    for (int k = 0; k < 4; ++k) {
        if (const int i = 4 * GLOBAL_X + k; i < n) y[i] = k;
    }
}
__global__ void four_apart(float* y, int n) {
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        if (const int i = (4 * blockIdx.x + k) * blockDim.x + threadIdx.x; i < n) y[i] = k;
    }
}
__global__ void vectors_and_tail(float* y, int n) {
    const int i = GLOBAL_X;
    if (i < n / 4) reinterpret_cast<float4*>(y)[i] = {1, 2, 3, 4};
    if (i < n % 4) y[n - 1 - i] = 0;
}
__global__ void chunks(float* y, int n) {
    const int each = (n + GRID_X - 1) / GRID_X;
    for (int i = GLOBAL_X * each; i < min(n, (GLOBAL_X + 1) * each); ++i) y[i] = 1;
}
__global__ void pitched(char* image, int pitch, int width, int height) {
    if (GLOBAL_X < width && GLOBAL_Y < height) reinterpret_cast<float*>(image + GLOBAL_Y * pitch)[GLOBAL_X] = 0;
}
__global__ void volume(float* y, int side) {
    const int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (GLOBAL_X < side && GLOBAL_Y < side && z < side) y[(z * side + GLOBAL_Y) * side + GLOBAL_X] = 1;
}
__global__ void flattened(float* y, int width, int n) {
    if (const int i = GLOBAL_X; i < n) y[i % width * (n / width) + i / width] = i;
}
__global__ void folded_grid(float* y, int n) {
    if (const int i = (blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x; i < n) y[i] = 1;
}
__global__ void triangle(float* y, int n) {
    if (GLOBAL_Y < n && GLOBAL_X <= GLOBAL_Y) y[GLOBAL_Y * (GLOBAL_Y + 1) / 2 + GLOBAL_X] = 1;
}
__global__ void halo(float* y, const float* x, int n) {
    __shared__ float tile[128 + 6];
    const int i = GLOBAL_X;
    tile[threadIdx.x + 3] = i < n ? x[i] : 0;
    if (threadIdx.x < 3) {
        tile[threadIdx.x] = i >= 3 ? x[i - 3] : 0;
        tile[threadIdx.x + 131] = i + 128 < n ? x[i + 128] : 0;
    }
    __syncthreads();
    if (i < n) y[i] = tile[threadIdx.x] + tile[threadIdx.x + 6];
}
__global__ void overlapping_tiles(float* y, const float* x, int side) {
    __shared__ float tile[16][16];
    const int column = blockIdx.x * 14 + threadIdx.x - 1;
    const int row = blockIdx.y * 14 + threadIdx.y - 1;
    const bool inside = column >= 0 && column < side && row >= 0 && row < side;
    tile[threadIdx.y][threadIdx.x] = inside ? x[row * side + column] : 0;
    __syncthreads();
    if (inside && threadIdx.x % 15 != 0 && threadIdx.y % 15 != 0)
        y[row * side + column] = tile[threadIdx.y - 1][threadIdx.x + 1];
}
__global__ void transpose(float* y, const float* x, int side) {
    __shared__ float tile[32][33];
    for (int k = threadIdx.y; k < 32; k += blockDim.y)
        tile[k][threadIdx.x] = x[(blockIdx.y * 32 + k) * side + blockIdx.x * 32 + threadIdx.x];
    __syncthreads();
    for (int k = threadIdx.y; k < 32; k += blockDim.y)
        y[(blockIdx.x * 32 + k) * side + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][k];
}
__global__ void tiled_product(float* c, const float* a, int n) {
    __shared__ float left[16][16];
    __shared__ float right[16][16];
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[threadIdx.y][threadIdx.x] =
            GLOBAL_Y < n && start + threadIdx.x < n ? a[GLOBAL_Y * n + start + threadIdx.x] : 0;
        right[threadIdx.y][threadIdx.x] =
            GLOBAL_X < n && start + threadIdx.y < n ? a[(start + threadIdx.y) * n + GLOBAL_X] : 0;
        __syncthreads();
        for (int k = 0; k < 16; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
        __syncthreads();
    }
    if (GLOBAL_X < n && GLOBAL_Y < n) c[GLOBAL_Y * n + GLOBAL_X] = sum;
}
__global__ void swizzled(float* y) {
    __shared__ float tile[1024];
    tile[threadIdx.y * 32 + (threadIdx.x ^ threadIdx.y)] = threadIdx.x;
    __syncthreads();
    y[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x * 32 + (threadIdx.x ^ threadIdx.y)];
}
__global__ void tree_sum(float* sums, const float* x, int n) {
    extern __shared__ float partial[];
    partial[threadIdx.x] = GLOBAL_X < n ? x[GLOBAL_X] : 0;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}
__global__ void shuffle_sum(float* total, const float* x, int n) {
    __shared__ float of_warp[32];
    const float sum = warp_sum(GLOBAL_X < n ? x[GLOBAL_X] : 0);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    const float all = warp_sum(threadIdx.x < blockDim.x / 32 ? of_warp[threadIdx.x] : 0);
    if (threadIdx.x == 0) atomicAdd(total, all);
}
__global__ void warp_per_row(float* y, const float* x, int rows) {
    const int row = GLOBAL_X / 32;
    if (row >= rows) return;
    const float sum = warp_sum(x[row * 32 + threadIdx.x % 32]);
    if (threadIdx.x % 32 == 0) y[row] = sum;
}
__global__ void scan(float* y) {
    __shared__ float buffers[2][256];
    int side = 0;
    buffers[0][threadIdx.x] = y[GLOBAL_X];
    for (int step = 1; step < 256; step *= 2, side ^= 1) {
        __syncthreads();
        buffers[side ^ 1][threadIdx.x] =
            buffers[side][threadIdx.x] + (threadIdx.x >= step ? buffers[side][threadIdx.x - step] : 0);
    }
    y[GLOBAL_X] = buffers[side][threadIdx.x];
}
__global__ void bitonic_step(int* keys, int distance) {
    const unsigned i = GLOBAL_X;
    if (const unsigned other = i ^ distance; other > i) keys[i] = min(keys[i], keys[other]);
}
__global__ void histogram(int* bins, const unsigned char* x, int n) {
    __shared__ int own[256];
    for (int i = threadIdx.x; i < 256; i += blockDim.x) own[i] = 0;
    __syncthreads();
    for (int i = GLOBAL_X; i < n; i += GRID_X) atomicAdd(&own[x[i]], 1);
    __syncthreads();
    for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&bins[i], own[i]);
}
__global__ void counted_votes(int* y, int n) {
    const int votes = __syncthreads_count(GLOBAL_X < n);
    if (threadIdx.x == 0) y[blockIdx.x] = votes;
}
__global__ void named_barriers(float* y) {
    if (threadIdx.x < 64) asm volatile("bar.sync 1, 64;");
    y[GLOBAL_X] = 1;
}
__global__ void shared_parts(float* y, int bins) {
    extern __shared__ float parts[];
    auto* const counts = reinterpret_cast<int*>(parts + blockDim.x);
    auto* const flags = reinterpret_cast<char*>(counts + bins);
    parts[threadIdx.x] = flags[threadIdx.x] = 1;
    if (threadIdx.x < bins) counts[threadIdx.x] = 2;
    __syncthreads();
    y[GLOBAL_X] = parts[0] + counts[bins - 1] + flags[blockDim.x - 1];
}
__global__ void shared_table(float* y, const float* table) {
    __shared__ float held[64];
    held[threadIdx.x] = table[threadIdx.x];
    __syncthreads();
    y[GLOBAL_X] = held[blockIdx.x];
}
__global__ void global_less_start(float* y) {
    __shared__ float tile[64];
    const int i = GLOBAL_X;
    tile[i - blockIdx.x * 64] = y[i];
    __syncthreads();
    y[i] = tile[(i + 1) % 64];
}
__global__ void persistent(float* y, int* next, int n) {
    for (int i = atomicAdd(next, 1); i < n; i = atomicAdd(next, 1)) y[i] = 1;
}
__global__ void persistent_tiles(float* y, int tiles) {
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        y[tile * blockDim.x + threadIdx.x] = 1;
        __syncthreads();
    }
}
__global__ void by_lane(int* y) {
    unsigned lane = 0;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    y[lane] = 1;
}
__global__ void by_call(float* y, int n) {
    if (const int i = index_from_call(); i < n) y[i] = 1;
}
__global__ void gather(float* y, const int* from, int n) {
    if (GLOBAL_X < n) y[GLOBAL_X] = y[from[GLOBAL_X]];
}
__global__ void hashed(float* y, int n) {
    const unsigned hash = GLOBAL_X * 1103515245U + 12345;
    if (GLOBAL_X < n && hash < 0x40000000U) y[hash % n] = 1;
}
__global__ void span_by_value(Span span) {
    if (GLOBAL_X < span.size) span.data[GLOBAL_X * span.step] = 1;
}
__global__ void nested_structs(Pair pair) {
    for (int i = GLOBAL_X; i < pair.out.size; i += GRID_X) pair.out.data[i] = pair.in.data[i % pair.in.size];
}
__global__ void local_array(float* y, int n) {
    int offsets[8];
    for (int k = 0; k < 8; ++k) offsets[(k + n) % 8] = k;
    if (GLOBAL_X < n) y[GLOBAL_X / 8 * 8 + offsets[threadIdx.x % 8]] = 1;
}
__global__ void box(float* y, const float* x, unsigned height, unsigned width) {
    const size_t column = GLOBAL_X;
    const size_t row = GLOBAL_Y;
    if (column >= width || row >= height) return;
    float total = 0;
    for (size_t a = 0; a < 3; ++a) {
        for (size_t b = 0; b < 3; ++b) {
            const int v = row - 1 + a;
            const int u = column - 1 + b;
            if (v >= 0 && u >= 0 && v < int(height) && u < int(width)) total += x[v * size_t{width} + u];
        }
    }
    y[row * width + column] = total;
}
__global__ void all_store_the_same(float* y, const float* parameters) {
    __shared__ float scale;
    __shared__ char flags[4];
    scale = parameters[0];
    flags[threadIdx.x % 4] = threadIdx.x % 4;
    y[GLOBAL_X] *= scale + flags[threadIdx.x % 4];
}
__global__ void all_store_the_sum(float* y, const float* x) {
    float sum = x[GLOBAL_X];
    for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
    y[GLOBAL_X / 32] = sum;
}
__global__ void read_for_nothing(float* y, int chosen) {
    __shared__ float cell;
    if (threadIdx.x == chosen) cell = y[0];
    const float seen = cell;
    y[1 + threadIdx.x] = threadIdx.x == chosen ? seen : 0;
}
__global__ void volatile_sum(float* y) {
    __shared__ volatile float cells[64];
    cells[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    for (int step = 32; step > 0 && threadIdx.x < 32; step /= 2)
        cells[threadIdx.x] = cells[threadIdx.x] + cells[threadIdx.x + step];
    if (threadIdx.x == 0) y[0] = cells[0];
}
__global__ void behind_a_flag(float* y, int* flag) {
    if (blockIdx.x == 0) {
        y[threadIdx.x] = threadIdx.x;
        __threadfence();
        __syncthreads();
        if (threadIdx.x == 0) atomicExch(flag, 1);
        return;
    }
    while (threadIdx.x == 0 && atomicAdd(flag, 0) == 0) {
    }
    __syncthreads();
    y[GLOBAL_X] = y[threadIdx.x];
}
__global__ void junk_is_dropped(float* y, int n) {
    __shared__ float cells[64];
    if (threadIdx.x < n) cells[threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    const float twice = 2 * cells[threadIdx.x];
    const float next = __shfl_down_sync(~0U, twice, 1);
    y[64 + threadIdx.x] = cells[threadIdx.x];
    if (threadIdx.x + 1 < n) y[threadIdx.x] = twice + next;
}
__global__ void masks_of_ballots(float* y, int n) {
    const unsigned mask = __ballot_sync(~0U, threadIdx.x < n);
    if (threadIdx.x < n) y[threadIdx.x] = __shfl_sync(mask, y[threadIdx.x], threadIdx.x % 32 & ~1);
    __syncthreads();
}
__global__ void sync_in_both_ways(float* y) {
    __shared__ float cells[32];
    if (threadIdx.x % 2 == 0) {
        cells[threadIdx.x] = y[threadIdx.x];
        __syncwarp();
    } else {
        __syncwarp();
        y[threadIdx.x] = cells[threadIdx.x - 1];
    }
}
__global__ void producer_and_consumer(float* y, int rounds) {
    __shared__ float cells[32];
    for (int round = 0; round < rounds; ++round) {
        if (threadIdx.x < 32) {
            if (round != 0) asm volatile("bar.sync 2, 64;" ::: "memory");
            cells[threadIdx.x] = y[round * 32 + threadIdx.x];
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        } else {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            y[round * 32 + threadIdx.x - 32] = cells[63 - threadIdx.x];
            if (round + 1 != rounds) asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
}
__global__ void pipelined(float* y, const float4* x, int tiles) {
    __shared__ float4 stages[3][64];
    float sum = 0;
    for (int tile = -2; tile < tiles; ++tile) {
        if (tile >= 0) {
            AWAIT_COPIES(1);
            __syncthreads();
            sum += stages[tile % 3][63 - threadIdx.x].y;
        }
        if (tile + 2 < tiles) COPY_16(&stages[(tile + 2) % 3][threadIdx.x], x + (tile + 2) * 64 + threadIdx.x);
        COMMIT_COPIES();
    }
    y[threadIdx.x] = sum;
}
__global__ void sorted_pairs(float* y) {
    __shared__ float cells[128];
    cells[threadIdx.x] = y[threadIdx.x];
    for (int round = 0; round < 128; ++round) {
        __syncthreads();
        if (const int i = threadIdx.x; i % 2 == round % 2 && i < 127 && cells[i] > cells[i + 1]) {
            const float larger = cells[i];
            cells[i] = cells[i + 1];
            cells[i + 1] = larger;
        }
    }
    __syncthreads();
    y[threadIdx.x] = cells[threadIdx.x];
}
__global__ void with_sine(float* y) { y[GLOBAL_X] = sinf(y[GLOBAL_X]); }
__global__ void rows_and_columns(float* y, int width, int n) {
    for (int i = 0, row = 0, column = 0; i < n; ++i) {
        y[(row * width + column) * 32 + threadIdx.x] = 1;
        if (++column == width) column = 0, ++row;
    }
}
}
