// Mistakes that CUDA C++ engineers make, each beside its mended form.
// usage: bugs CASE bug|ok, or bugs list. Prints "RESULT right", "RESULT wrong" or "RESULT error".
#include <cuda.h>
#include <cuda_pipeline.h>
#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#define CHECK(call)                                                                  \
    do {                                                                             \
        cudaError_t e = (call);                                                      \
        if (e != cudaSuccess) {                                                      \
            printf("RESULT error %s at line %d\n", cudaGetErrorString(e), __LINE__); \
            exit(3);                                                                 \
        }                                                                            \
    } while (0)

using Floats = std::vector<float>;
static int cdiv(long a, long b) { return (a + b - 1) / b; }

static Floats values(size_t n, unsigned seed = 1) {  // small integers, so that sums are exact
    Floats v(n);
    for (auto& x : v) x = float(((seed = seed * 1664525u + 1013904223u) >> 24) % 3 + 1);
    return v;
}
template <class T>
T* upload(const std::vector<T>& v) {
    T* p;
    CHECK(cudaMalloc(&p, v.size() * sizeof(T)));
    CHECK(cudaMemcpy(p, v.data(), v.size() * sizeof(T), cudaMemcpyHostToDevice));
    return p;
}
template <class T = float>
T* allocate(size_t n) {
    T* p;
    CHECK(cudaMalloc(&p, n * sizeof(T)));
    return p;
}
template <class T>
std::vector<T> download(const T* p, size_t n) {
    std::vector<T> v(n);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(v.data(), p, n * sizeof(T), cudaMemcpyDeviceToHost));
    return v;
}
static Floats doubled(Floats v) {
    for (auto& x : v) x *= 2;
    return v;
}

enum Bug { None, NoSync, OffByOne, RowColumn, NoTail, Mask, Divergent, Signed, NoAtomic, NoWait };

// ---- tiled matmul
constexpr int T = 16;
template <Bug B>
__global__ void matmul(const float* a, const float* b, float* c, int M, int N, int K) {
    __shared__ float as[T][T], bs[T][T];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * T + ty, col = blockIdx.x * T + tx;
    float sum = 0;
    for (int t = 0; t < K; t += T) {
        as[ty][tx] = (row < M && (B == NoTail || t + tx < K)) ? a[row * K + t + tx] : 0.f;
        bs[ty][tx] = (col < N && (B == NoTail || t + ty < K)) ? b[(t + ty) * (B == RowColumn ? K : N) + col] : 0.f;
        __syncthreads();
        for (int k = 0; k < T + (B == OffByOne); ++k) sum += as[ty][k] * bs[k][tx];
        if (B != NoSync) __syncthreads();
    }
    if (row < M && col < N) c[row * N + col] = sum;
}
template <Bug B>
bool run_matmul(bool swap_grid = false) {
    int M = 1000, N = 520, K = 700;
    Floats a = values(M * K), b = values(K * N, 2);
    float *da = upload(a), *db = upload(b), *dc = allocate(M * N);
    dim3 grid = swap_grid ? dim3(cdiv(M, T), cdiv(N, T)) : dim3(cdiv(N, T), cdiv(M, T));
    matmul<B><<<grid, dim3(T, T)>>>(da, db, dc, M, N, K);
    Floats c = download(dc, M * N);
    for (int i = M * N - 1; i >= 0; i -= 37) {
        float sum = 0;
        for (int k = 0; k < K; ++k) sum += a[i / N * K + k] * b[k * N + i % N];
        if (sum != c[i]) return false;
    }
    return true;
}

// ---- reduction
template <Bug B>
__global__ void reduce(const float* in, float* out, int n) {
    extern __shared__ float s[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    s[t] = i < n ? in[i] : 0.f;
    __syncthreads();
    for (int d = blockDim.x / 2; d >= 32; d /= 2) {
        if (t < d) {
            s[t] += s[t + d];
            if (B == Divergent) __syncthreads();
        }
        if (B != NoSync && B != Divergent) __syncthreads();
    }
    if (t < 32) {
        float v = s[t];
        for (int d = 16; d; d /= 2) v += __shfl_down_sync(B == Mask ? 0xffff : 0xffffffff, v, d);
        if (t == 0) atomicAdd(out, v);
    }
}
template <Bug B>
bool run_reduce(size_t shared = 512 * sizeof(float), bool zero = true) {
    int n = 3000001;
    Floats in = values(n);
    float *din = upload(in), *keep = upload(values(64)), *old = upload(values(64));
    CHECK(cudaFree(old));  // so that the output is recycled memory, as in a program that has run for a while
    float* out = allocate(1);
    if (zero) CHECK(cudaMemset(out, 0, sizeof(float)));
    reduce<B><<<cdiv(n, 512), 512, shared>>>(din, out, n);
    return keep && download(out, 1)[0] == std::accumulate(in.begin(), in.end(), 0.0);
}

// ---- scan within each block
template <Bug B>
__global__ void scan(const float* in, float* out) {
    __shared__ float s[512];
    int t = threadIdx.x, i = blockIdx.x * 512 + t;
    s[t] = in[i];
    __syncthreads();
    for (int d = 1; d < 512; d *= 2) {
        float v = t >= d - (B == OffByOne) ? s[t - d] : 0.f;
        if (B != NoSync) __syncthreads();
        s[t] += v;
        __syncthreads();
    }
    out[i] = s[t];
}
template <Bug B>
bool run_scan() {
    int n = 1 << 20;
    Floats in = values(n);
    float *din = upload(in), *out = allocate(n);
    scan<B><<<n / 512, 512>>>(din, out);
    for (int i = 0; i < n; i += 512) std::partial_sum(&in[i], &in[i] + 512, &in[i]);
    return download(out, n) == in;
}

// ---- transpose
template <Bug B>
__global__ void transpose(const float* in, float* out, int w, int h) {
    __shared__ float tile[32][33];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < w && y + j < h) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * w + x];
    if (B != NoSync) __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        if (x < h && y + j < w) out[(y + j) * (B == RowColumn ? w : h) + x] = tile[threadIdx.x][threadIdx.y + j];
}
template <Bug B>
bool run_transpose(int w = 1920, int h = 1080) {
    Floats in = values(w * h), want(w * h);
    float *din = upload(in), *out = allocate(w * h);
    transpose<B><<<dim3(cdiv(w, 32), cdiv(h, 32)), dim3(32, 8)>>>(din, out, w, h);
    for (int i = 0; i < w * h; ++i) want[i % w * h + i / w] = in[i];
    return download(out, w * h) == want;
}

// ---- stencil
constexpr int R = 3;
template <Bug B>
__global__ void stencil(const float* in, float* out, int n) {
    __shared__ float s[256 + 2 * R - (B == OffByOne)];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    s[t + R] = i < n ? in[i] : 0.f;
    if (t < R) {
        s[t] = (B == NoTail || i >= R) ? in[i - R] : 0.f;
        s[t + 256 + R] = i + 256 < n ? in[i + 256] : 0.f;
    }
    __syncthreads();
    float sum = 0;
    for (int d = 0; d <= 2 * R; ++d) sum += s[t + d];
    if (i < n) out[i] = sum;
}
template <Bug B>
bool run_stencil() {
    int n = 1000003;
    Floats in = values(n), want(n);
    float *out = allocate(n), *din = upload(in);
    stencil<B><<<cdiv(n, 256), 256>>>(din, out, n);
    for (int i = 0; i < n; ++i)
        for (int j = std::max(0, i - R); j <= std::min(n - 1, i + R); ++j) want[i] += in[j];
    return download(out, n) == want;
}

// ---- histogram
template <Bug B>
__global__ void histogram(const char* text, int n, unsigned* bins) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n + (B == OffByOne); i += gridDim.x * blockDim.x) {
        int bin = B == Signed ? text[i] : (unsigned char)text[i];
        if (B == NoAtomic)
            bins[bin]++;
        else
            atomicAdd(&bins[bin], 1);
    }
}
template <Bug B>
bool run_histogram() {
    int n = 3000001;
    std::vector<char> text(n);
    std::vector<unsigned> want(256);
    unsigned *other = upload(std::vector<unsigned>(1024)), *bins = upload(want);
    for (int i = 0; i < n; ++i) want[(unsigned char)(text[i] = i % 1000 == 777 ? 0xc3 : 'a' + i % 26)]++;
    histogram<B><<<264, 256>>>(upload(text), n, bins);
    return other && download(bins, 256) == want;
}

// ---- elementwise, with mistakes on the host
__global__ void twice(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = 2 * in[i];
}
__global__ void twice_unchecked(const float* in, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * in[i];
}
__global__ void twice4(const float* in, float* out, int n) {
    int i = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
    if (i >= n) return;
    float4 v = *reinterpret_cast<const float4*>(in + i);
    *reinterpret_cast<float4*>(out + i) = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
}
constexpr int N = 1000000;
bool malloc_elements(bool bug) {
    Floats in = values(N);
    float *din = upload(in), *out;
    CHECK(cudaMalloc(&out, bug ? N : N * sizeof(float)));
    twice<<<cdiv(N, 256), 256>>>(din, out, N);
    return download(out, N) == doubled(in);
}
bool memcpy_elements(bool bug) {
    Floats in = values(N);
    float *din = allocate(N), *out = allocate(N);
    CHECK(cudaMemcpy(din, in.data(), bug ? N : N * sizeof(float), cudaMemcpyHostToDevice));
    twice<<<cdiv(N, 256), 256>>>(din, out, N);
    return download(out, N) == doubled(in);
}
bool run_twice(int blocks, int threads) {
    Floats in = values(N);
    float *din = upload(in), *out = allocate(N);
    twice<<<blocks, threads>>>(din, out, N);
    return download(out, N) == doubled(in);
}
bool last_batch(bool bug) {  // a fast path with no check is right for 99 batches, and the last one is ragged
    Floats in = values(N);
    float *din = upload(in), *out = allocate(N);
    for (int at = 0, batch = 10240; at < N; at += batch) {
        int n = std::min(batch, N - at);
        if (bug || n % 256 == 0)
            twice_unchecked<<<cdiv(n, 256), 256>>>(din + at, out + at);
        else
            twice<<<cdiv(n, 256), 256>>>(din + at, out + at, n);
    }
    return download(out, N) == doubled(in);
}
bool float4_misaligned(bool bug) {
    int skip = bug ? 1 : 4;
    Floats in = values(N + skip);
    float *din = upload(in), *out = allocate(N), *again = allocate(N);
    twice4<<<cdiv(N, 1024), 256>>>(din + skip, out, N);
    twice<<<cdiv(N, 256), 256>>>(out, again, N);
    return download(out, N) == doubled(Floats(in.begin() + skip, in.end()));
}
bool host_pointer(bool bug) {
    Floats in = values(N);
    float *din = upload(in), *out = allocate(N);
    twice<<<cdiv(N, 256), 256>>>(bug ? in.data() : din, out, N);
    return download(out, N) == doubled(in);
}
bool use_after_free(bool bug) {
    Floats in = values(N);
    float *din = upload(in), *out = allocate(N);
    if (bug) CHECK(cudaFree(din));
    twice<<<cdiv(N, 256), 256>>>(din, out, N);
    return download(out, N) == doubled(in);
}
bool stream_race(bool bug) {
    int n = 1 << 23;
    Floats in = values(n);
    float *pinned, *din = upload(Floats(n)), *out = allocate(n);
    CHECK(cudaMallocHost(&pinned, n * sizeof(float)));
    memcpy(pinned, in.data(), n * sizeof(float));
    cudaStream_t copy, work;
    cudaEvent_t copied;
    CHECK(cudaStreamCreate(&copy));
    CHECK(cudaStreamCreate(&work));
    CHECK(cudaEventCreate(&copied));
    twice<<<cdiv(n, 256), 256, 0, work>>>(din, out, n);  // warm up
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpyAsync(din, pinned, n * sizeof(float), cudaMemcpyHostToDevice, copy));
    CHECK(cudaEventRecord(copied, copy));
    if (!bug) CHECK(cudaStreamWaitEvent(work, copied));
    twice<<<cdiv(n, 256), 256, 0, work>>>(din, out, n);
    return download(out, n) == doubled(in);
}
bool shared_opt_in(bool bug) {
    if (!bug) CHECK(cudaFuncSetAttribute(reduce<None>, cudaFuncAttributeMaxDynamicSharedMemorySize, 96 << 10));
    return run_reduce<None>(96 << 10);
}
template <class Index>
__global__ void fill_rows(char* out, int cols) {
    Index row = blockIdx.x;
    for (int c = threadIdx.x * 256; c < cols; c += blockDim.x * 256) out[row * cols + c] = 1;
}
template <class Index>
bool run_overflow() {
    size_t rows = 40000, cols = 65536;
    char* out = allocate<char>(rows * cols);
    fill_rows<Index><<<rows, 128>>>(out, cols);
    return download(out + (rows - 1) * cols, 1)[0] == 1;
}

// ---- cp.async and TMA
template <Bug B>
__global__ void staged(const float* in, float* out, int n) {
    __shared__ __align__(16) float s[1024];
    int t = threadIdx.x, base = blockIdx.x * 1024;
    if (B == NoTail || base + t * 4 < n) __pipeline_memcpy_async(s + t * 4, in + base + t * 4, 16);
    __pipeline_commit();
    if (B != NoWait) __pipeline_wait_prior(0);
    __syncthreads();
    for (int j = t; j < 1024 && base + j < n; j += 256) out[base + j] = 2 * s[j];
}
template <Bug B>
bool run_staged() {
    Floats in = values(N);
    float *din = upload(in), *out = allocate(N);
    staged<B><<<cdiv(N, 1024), 256>>>(din, out, N);
    return download(out, N) == doubled(in);
}
__device__ bool too_long(long long start) { return clock64() - start > 40000000000ll; }  // a hang ends after 20 s
__global__ void tma_tile(const __grid_constant__ CUtensorMap map, float* out, int w, int expect_bytes) {
#if __CUDA_ARCH__ >= 900
    __shared__ __align__(128) float tile[32][32];
    __shared__ unsigned long long barrier;
    unsigned bar = __cvta_generic_to_shared(&barrier), dst = __cvta_generic_to_shared(tile), done = 0;
    int x = blockIdx.x * 32, y = blockIdx.y * 32;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.proxy.async.shared::cta;" ::"r"(bar) : "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(expect_bytes) : "memory");
        asm volatile(
            "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];" ::
                "r"(dst),
            "l"(&map), "r"(x), "r"(y), "r"(bar)
            : "memory");
    }
    __syncthreads();
    for (long long start = clock64(); !done && !too_long(start);)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(bar)
                     : "memory");
    for (int j = 0; j < 32; ++j) out[(y + j) * w + x + threadIdx.x] = 2 * tile[j][threadIdx.x];
#endif
}
bool run_tma(size_t pitch, int expect_bytes) {
    int w = 256, h = 256;
    Floats in = values(pitch * h), want;
    for (int i = 0; i < w * h; ++i) want.push_back(2 * in[i / w * pitch + i % w]);
    float *din = upload(in), *out = allocate(w * h);
    decltype(&cuTensorMapEncodeTiled) encode;
    CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
    CUtensorMap map{};
    cuuint64_t size[] = {cuuint64_t(w), cuuint64_t(h)}, stride[] = {pitch * sizeof(float)};
    cuuint32_t box[] = {32, 32}, step[] = {1, 1};
    CUresult r =
        encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, din, size, stride, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
               CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (r != CUDA_SUCCESS) printf("RESULT error %d from cuTensorMapEncodeTiled\n", r), exit(3);
    tma_tile<<<dim3(w / 32, h / 32), 32>>>(map, out, w, expect_bytes);
    return download(out, w * h) == want;
}

// ---- a home-made barrier over the grid, which hangs when not all blocks are resident
__global__ void grid_barrier(unsigned* arrived) {
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        for (long long start = clock64(); atomicAdd(arrived, 0) < gridDim.x && !too_long(start);) __nanosleep(1000);
    }
    __syncthreads();
}
bool run_grid_barrier(unsigned blocks) {
    unsigned* arrived = upload(std::vector<unsigned>(1));
    grid_barrier<<<blocks, 1024>>>(arrived);
    return download(arrived, 1)[0] == blocks;
}

#define PAIR(name, wrong, right)                           \
    {                                                      \
        name, [](bool bug) { return bug ? wrong : right; } \
    }
static const struct {
    const char* name;
    bool (*run)(bool bug);
} cases[] = {
    PAIR("matmul_no_sync", run_matmul<NoSync>(), run_matmul<None>()),
    PAIR("matmul_tile_off_by_one", run_matmul<OffByOne>(), run_matmul<None>()),
    PAIR("matmul_row_column", run_matmul<RowColumn>(), run_matmul<None>()),
    PAIR("matmul_k_tail", run_matmul<NoTail>(), run_matmul<None>()),
    PAIR("matmul_grid_xy_swapped", run_matmul<None>(true), run_matmul<None>()),
    PAIR("reduce_no_sync", run_reduce<NoSync>(), run_reduce<None>()),
    PAIR("reduce_divergent_sync", run_reduce<Divergent>(), run_reduce<None>()),
    PAIR("reduce_shfl_mask", run_reduce<Mask>(), run_reduce<None>()),
    PAIR("reduce_shared_elements", run_reduce<None>(512), run_reduce<None>()),
    PAIR("reduce_uninitialised", run_reduce<None>(2048, false), run_reduce<None>()),
    PAIR("scan_no_sync", run_scan<NoSync>(), run_scan<None>()),
    PAIR("scan_off_by_one", run_scan<OffByOne>(), run_scan<None>()),
    PAIR("transpose_no_sync", run_transpose<NoSync>(), run_transpose<None>()),
    PAIR("transpose_row_column_wide", run_transpose<RowColumn>(), run_transpose<None>()),
    PAIR("transpose_row_column_tall", run_transpose<RowColumn>(1080, 1920), run_transpose<None>(1080, 1920)),
    PAIR("stencil_halo_off_by_one", run_stencil<OffByOne>(), run_stencil<None>()),
    PAIR("stencil_left_edge", run_stencil<NoTail>(), run_stencil<None>()),
    PAIR("histogram_signed_char", run_histogram<Signed>(), run_histogram<None>()),
    PAIR("histogram_no_atomic", run_histogram<NoAtomic>(), run_histogram<None>()),
    PAIR("histogram_loop_off_by_one", run_histogram<OffByOne>(), run_histogram<None>()),
    {"malloc_elements", malloc_elements},
    {"memcpy_elements", memcpy_elements},
    PAIR("grid_half", run_twice(cdiv(N, 512), 256), run_twice(cdiv(N, 256), 256)),
    PAIR("grid_rounded_down", run_twice(N / 256, 256), run_twice(cdiv(N, 256), 256)),
    PAIR("grid_block_swapped", run_twice(256, cdiv(N, 256)), run_twice(cdiv(N, 256), 256)),
    {"last_batch", last_batch},
    {"float4_misaligned", float4_misaligned},
    {"host_pointer", host_pointer},
    {"use_after_free", use_after_free},
    {"stream_race", stream_race},
    {"shared_opt_in", shared_opt_in},
    PAIR("int_overflow", run_overflow<int>(), run_overflow<size_t>()),
    PAIR("cp_async_no_wait", run_staged<NoWait>(), run_staged<None>()),
    PAIR("cp_async_tail", run_staged<NoTail>(), run_staged<None>()),
    PAIR("tma_pitch", run_tma(257, 4096), run_tma(260, 4096)),
    PAIR("tma_expect_bytes_hang", run_tma(256, 8192), run_tma(256, 4096)),
    PAIR("grid_barrier_hang", run_grid_barrier(400), run_grid_barrier(100)),
};

int main(int argc, char** argv) {
    for (auto& c : cases) {
        if (argc == 2 && !strcmp(argv[1], "list")) puts(c.name);
        if (argc == 3 && !strcmp(argv[1], c.name))
            return printf("RESULT %s\n", c.run(!strcmp(argv[2], "bug")) ? "right" : "wrong") < 0;
    }
    return argc == 2 ? 0 : 2;
}
