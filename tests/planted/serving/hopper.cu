// Bugs in a warp-specialised TMA pipeline, and in a grouped kernel: `hopper CASE bug|ok`.
#include <cuda.h>

#include <cstdio>
#include <string>
#include <vector>

constexpr long long kPatience = 400000000;  // The cycles after which a wait gives up.

constexpr int kRows = 32, kWidth = 64, kTile = kRows * kWidth, kTiles = 8, kBlocks = 64, kStages = 2;
constexpr int kAllRows = kBlocks * kTiles * kRows;
enum Bug { kNone, kPhase, kFewBytes, kManyBytes, kNoEmptyWait, kNoFence, kNoStoreWait, kSmallStages };

__device__ unsigned shared(const void* p) { return __cvta_generic_to_shared(p); }

// It gives up after a while, so that a hang ends by itself.
__device__ void wait_a_while(uint64_t* barrier, int parity) {
    long long start = clock64();
    unsigned done = 0;
    while (!done && clock64() - start < kPatience)
        asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
                     : "=r"(done)
                     : "r"(shared(barrier)), "r"(parity)
                     : "memory");
}

// The usual loop, which never gives up.
__device__ void wait_for_ever(uint64_t* barrier, int parity) {
    asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again;}" ::"r"(
                     shared(barrier)),
                 "r"(parity)
                 : "memory");
}

__device__ void load(float* to, const CUtensorMap* map, int row, uint64_t* barrier) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, %2}], [%3];" ::"r"(
            shared(to)),
        "l"(map), "r"(row), "r"(shared(barrier))
        : "memory");
}

template <Bug bug>
__global__ void pipeline(const __grid_constant__ CUtensorMap in, const __grid_constant__ CUtensorMap out) {
    extern __shared__ __align__(128) float stages[];
    __shared__ __align__(128) float result[kTile];
    __shared__ uint64_t full[kStages], empty[kStages];
    constexpr bool may_hang = bug == kPhase || bug == kFewBytes || bug == kManyBytes || bug == kNoEmptyWait;
    constexpr auto wait = may_hang ? wait_a_while : wait_for_ever;
    if (threadIdx.x == 0) {
        for (int s = 0; s < kStages; ++s) {
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared(full + s)));
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 128;" ::"r"(shared(empty + s)));
        }
        asm volatile("fence.proxy.async.shared::cta;");
    }
    __syncthreads();
    for (int t = 0; t < kTiles; ++t) {
        int s = t % kStages, round = t / kStages, row = (blockIdx.x * kTiles + t) * kRows;
        if (threadIdx.x == 128) {
            if (round > 0 && bug != kNoEmptyWait) wait(empty + s, (round - 1) & 1);
            if (round > 0 && bug == kNoEmptyWait) wait(full + s, (round - 1) & 1);  // BUG: the consumers may still read
            int bytes = bug == kFewBytes ? kTile : bug == kManyBytes ? kTile * 8 : kTile * 4;  // BUG
            asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared(full + s)), "r"(bytes));
            load(stages + s * kTile, &in, row, full + s);
        } else if (threadIdx.x < 128) {
            int parity = bug == kPhase ? 0 : round & 1;  // BUG: the phase never flips
            wait(full + s, parity);
            for (int i = threadIdx.x; i < kTile; i += 128) result[i] = 2 * stages[s * kTile + i];
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared(empty + s)) : "memory");
            if (bug != kNoFence) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");  // BUG
            asm volatile("bar.sync 1, 128;" ::: "memory");
            if (threadIdx.x == 0) {
                asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, %1}], [%2];" ::"l"(&out),
                             "r"(row), "r"(shared(result))
                             : "memory");
                asm volatile("cp.async.bulk.commit_group;");
                if (bug != kNoStoreWait || t == kTiles - 1)
                    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");  // BUG
            }
            asm volatile("bar.sync 1, 128;" ::: "memory");
        }
    }
}

CUtensorMap map_of(float* x, cuuint64_t rows) {
    CUtensorMap map;
    cuuint64_t sizes[] = {kWidth, rows}, stride = kWidth * 4;
    cuuint32_t box[] = {kWidth, kRows}, steps[] = {1, 1};
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, x, sizes, &stride, box, steps, {}, {}, {}, {});
    return map;
}

template <Bug bug>
bool run_pipeline(int missing_rows = 0, bool free_input = false) {
    std::vector<float> host(kAllRows * kWidth);
    for (size_t i = 0; i < host.size(); ++i) host[i] = i;
    size_t out_bytes = (kAllRows - missing_rows) * kWidth * 4;
    float *x, *y;
    cudaMalloc(&x, host.size() * 4);
    cudaMalloc(&y, out_bytes);
    cudaMemcpy(x, host.data(), host.size() * 4, cudaMemcpyHostToDevice);
    CUtensorMap in = map_of(x, kAllRows), out = map_of(y, kAllRows);  // BUG: y may have fewer rows
    if (free_input) cudaFree(x);                                      // BUG: the map is kept
    pipeline<bug><<<kBlocks, 160, (bug == kSmallStages ? 1 : kStages) * kTile * 4>>>(in, out);
    if (cudaMemcpy(host.data(), y, out_bytes, cudaMemcpyDeviceToHost) != cudaSuccess) return false;
    for (size_t i = 0; i < out_bytes / 4; ++i)
        if (host[i] != 2.f * i) return false;
    return true;
}

__global__ void grouped(float* const* outs, const int* sizes) {
    for (int i = threadIdx.x; i < sizes[blockIdx.x]; i += blockDim.x) outs[blockIdx.x][i] = blockIdx.x;
}

bool run_grouped(bool bug) {
    int sizes[] = {bug ? 1500 : 1024, 1024}, *device_sizes;
    float *outs[2], **device_outs, first = -1;
    for (float*& out : outs) cudaMalloc(&out, 1024 * 4);
    cudaMalloc(&device_outs, sizeof outs);
    cudaMalloc(&device_sizes, sizeof sizes);
    cudaMemcpy(device_outs, outs, sizeof outs, cudaMemcpyHostToDevice);
    cudaMemcpy(device_sizes, sizes, sizeof sizes, cudaMemcpyHostToDevice);
    grouped<<<2, 128>>>(device_outs, device_sizes);  // BUG
    cudaMemcpy(&first, outs[1], 4, cudaMemcpyDeviceToHost);
    return first == 1;
}

int main(int argc, char** argv) {
    bool bug = argc > 2 && argv[2] == std::string("bug");
    struct {
        const char* name;
        bool (*run)();
    } cases[] = {{"map_too_large", [] { return run_pipeline<kNone>(20); }},
                 {"map_freed", [] { return run_pipeline<kNone>(0, true); }},
                 {"mbarrier_phase", [] { return run_pipeline<kPhase>(); }},
                 {"mbarrier_few_bytes", [] { return run_pipeline<kFewBytes>(); }},
                 {"mbarrier_many_bytes", [] { return run_pipeline<kManyBytes>(); }},
                 {"no_empty_wait", [] { return run_pipeline<kNoEmptyWait>(); }},
                 {"no_proxy_fence", [] { return run_pipeline<kNoFence>(); }},
                 {"no_store_wait", [] { return run_pipeline<kNoStoreWait>(); }},
                 {"stages_too_small", [] { return run_pipeline<kSmallStages>(); }},
                 {"grouped_size", [] { return run_grouped(true); }}};
    for (auto& c : cases) {
        if (argc < 3 || argv[1] != std::string(c.name)) continue;
        bool right = bug                                      ? c.run()
                     : argv[1] == std::string("grouped_size") ? run_grouped(false)
                                                              : run_pipeline<kNone>();
        std::printf("RESULT %s\n", right ? "right" : "wrong");
    }
}
