// Programs for --gpu-checks, each by its name. Those of `mistakes` have bad accesses, and the others none. Each prints
// what it has calculated.

#include <cooperative_groups.h>
#include <cuda_pipeline.h>
#include <unistd.h>

#include <cassert>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace cg = cooperative_groups;

#define KERNEL extern "C" __global__ void

__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL padded_ids(const int* ids, const int* count, int* out) {
    if (static_cast<int>(thread_index()) < *count) out[thread_index()] = ids[thread_index()];  // @padded_ids
}

KERNEL look_up(const int* table, const int* ids, int* out) {
    const int id = ids[thread_index()];
    if (id >= 0) out[thread_index()] = table[id];  // @look_up
}

KERNEL scatter(int* out, const int* ids) { out[ids[thread_index()]] = 7; }  // @scatter

KERNEL count_ids(int* bins, const int* ids, int* out) {
    out[thread_index()] = atomicAdd(bins + ids[thread_index()], 1);
}

KERNEL copy_async(const int* table, const int* ids, int* out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = -1;
    __syncthreads();
    __pipeline_memcpy_async(tile + threadIdx.x, table + ids[threadIdx.x], sizeof(int));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = tile[threadIdx.x];
}

KERNEL copy_misaligned(const int* table, const int* ids, int* out) {
    __shared__ int4 tile[16];
    __pipeline_memcpy_async(tile + threadIdx.x, table + ids[threadIdx.x], sizeof(int4));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[threadIdx.x] = tile[threadIdx.x].w;
}

__device__ __noinline__ int element_of(const int* table, int id) { return table[id]; }  // @element_of
__device__ __noinline__ int sum_of_two(const int* one, const int* other, int id) {
    return element_of(one, id) + element_of(other, 0);
}
KERNEL in_function(const int* table, const int* ids, int* out) {
    out[threadIdx.x] = sum_of_two(table, out + 64, ids[threadIdx.x]);
}

struct Lookup {
    int count;
    const int* table;
    const int* ids;
};
KERNEL in_struct(int* out, Lookup lookup) { out[threadIdx.x] = lookup.table[lookup.ids[threadIdx.x]]; }

KERNEL swapped(int* from, int* to, const int* ids, int iterations) {
#pragma unroll 1
    for (int i = 0; i < iterations; ++i) {
        to[ids[threadIdx.x]] = from[threadIdx.x] + 1;
        __syncthreads();
        int* const next = from;
        from = to;
        to = next;
    }
}

KERNEL in_shared(const int* ids, int* out) {
    __shared__ int bins[64];
    bins[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(bins + ids[threadIdx.x], 1);
    __syncthreads();
    out[threadIdx.x] = bins[threadIdx.x];
}

KERNEL in_dynamic_shared(const int* ids, int* out) {
    extern __shared__ int values[];
    values[threadIdx.x] = static_cast<int>(threadIdx.x);
    __syncthreads();
    out[threadIdx.x] = values[ids[threadIdx.x]];
}

// In these four the index is the thread's, and only whether it is used depends on data.
KERNEL shared_under_branch(const int* ids, int* out) {
    __shared__ int tile[32];
    tile[threadIdx.x % 32] = 1;
    __syncthreads();
    if (ids[threadIdx.x] == 0) tile[threadIdx.x] = 2;
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x % 32];
}

KERNEL shared_in_loop(const int* count, int* out) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 1;
    __syncthreads();
    int sum = 0;
    for (int i = 0; i < *count; ++i) sum += tile[i];
    out[threadIdx.x] = sum;
}

KERNEL shared_after_exit(const int* ids, int* out) {
    extern __shared__ int values[];
    values[threadIdx.x] = 1;
    __syncthreads();
    if (ids[threadIdx.x] < 0) return;
    out[threadIdx.x] = values[threadIdx.x + 1];
}

// The two arrays change places in each iteration.
KERNEL shared_swapped(const int* count, int* out) {
    __shared__ float one[64], other[64];
    float *from = one, *to = other;
    from[threadIdx.x] = 0.1F * static_cast<float>(threadIdx.x);
#pragma unroll 1
    for (int i = 0; i < *count; ++i) {
        __syncthreads();
        to[threadIdx.x] = 0.3F * from[threadIdx.x] + 0.7F * from[63 - threadIdx.x];
        float* const next = from;
        from = to;
        to = next;
    }
    out[threadIdx.x] = __float_as_int(from[threadIdx.x]);
}

KERNEL misaligned(const int* table, const int* ids, int* out) {
    out[threadIdx.x] = reinterpret_cast<const int2*>(table + ids[threadIdx.x])->y +
                       reinterpret_cast<const int2*>(table + ids[threadIdx.x])->x;
    reinterpret_cast<int2*>(out + 64 + ids[threadIdx.x])[0] = {1, 2};
}

__device__ int counters[64];
__constant__ int weights[64];
KERNEL in_variable(const int* ids) { counters[ids[threadIdx.x]] += 1; }
KERNEL in_constant(const int* ids, int* out) { out[threadIdx.x] = weights[ids[threadIdx.x]]; }

// Its checks stand before the loop, and fail in the last row.
KERNEL row_sums(const int* values, const int* starts, int* out) {
    int sum = 0;
    for (int i = starts[threadIdx.x]; i < starts[threadIdx.x + 1]; ++i) sum += values[i];
    out[threadIdx.x] = sum;
}

KERNEL leaves_early(int* out, const int* ids) {
    __shared__ int tile[64];
    tile[threadIdx.x] = 0;
    out[ids[threadIdx.x]] = 1;
    if (threadIdx.x % 2 == 1) return;
    __syncthreads();
    out[threadIdx.x] += tile[threadIdx.x];
}

static __device__ int calls;
__managed__ int total;
KERNEL uses_variables(int* out) {
    static int steps[] = {3, 5, 7};
    out[threadIdx.x] = weights[threadIdx.x] + steps[threadIdx.x % 3] + static_cast<int>(100 * sin(1e9 * threadIdx.x));
    atomicAdd(&calls, 1);
    atomicAdd(&total, 2);
    if (threadIdx.x == 0) {
        auto* heap = static_cast<int*>(malloc(sizeof(int)));
        printf("%s %d\n", "from the GPU", heap != nullptr);
        free(heap);
    }
}

KERNEL asserts(const int* ids) { assert(ids[threadIdx.x] < 64); }

KERNEL __launch_bounds__(64) bounded(int* out) { out[threadIdx.x] = 1; }

KERNEL __cluster_dims__(2) from_neighbour(int* out) {
    __shared__ int rank;
    rank = static_cast<int>(blockIdx.x);
    cg::this_cluster().sync();
    out[thread_index()] = *cg::this_cluster().map_shared_rank(&rank, cg::this_cluster().block_rank() ^ 1);
    cg::this_cluster().sync();
}

KERNEL cluster_ranks(int* out) { out[thread_index()] = static_cast<int>(cg::this_cluster().block_rank()); }

KERNEL reverses(int* values, int* out) {
    values[thread_index()] = static_cast<int>(thread_index());
    cg::this_grid().sync();
    out[thread_index()] = values[gridDim.x * blockDim.x - 1 - thread_index()];
}

KERNEL adds(int* values, int amount) {
    cudaGridDependencySynchronize();
    values[thread_index()] += amount;
    cudaTriggerProgrammaticLaunchCompletion();
}

KERNEL from_end(int* end) { end[-1 - static_cast<int>(threadIdx.x)] = 1; }
KERNEL from_one(int* values) { values[threadIdx.x + 1] += 2; }
KERNEL at_distance(int* base, std::ptrdiff_t distance) { base[distance + threadIdx.x] += 3; }
KERNEL by_stride(int* base, std::ptrdiff_t stride) { base[blockIdx.x * stride + threadIdx.x] += 4; }
KERNEL by_difference(int* base, const int* other, int step) { base[(other - base) / step + threadIdx.x] += 5; }
KERNEL by_byte_offset(int* base, const std::ptrdiff_t* offsets) {
    reinterpret_cast<int*>(reinterpret_cast<char*>(base) + offsets[0])[threadIdx.x] += 6;
}
KERNEL by_table(int** rows, std::size_t offset) { rows[blockIdx.x][offset + threadIdx.x] += 7; }
KERNEL either(int* optional, int* otherwise) { (optional ? optional : otherwise)[threadIdx.x] += 8; }
KERNEL shared_or_global(int* values, int use_shared) {
    __shared__ int tile[64];
    volatile int* const place = use_shared ? tile : values;
    place[threadIdx.x] = 9;
    values[threadIdx.x] += place[threadIdx.x];
}

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL recurses(int* out) { out[threadIdx.x] = fibonacci(static_cast<int>(threadIdx.x % 8)); }

struct Link {
    const int* values;
    const Link* next;
};

KERNEL along_list(const Link* link, int* out) {
    for (; link; link = link->next) out[threadIdx.x] += link->values[threadIdx.x];
}
KERNEL from_loaded_end(int** ends) { ends[blockIdx.x][-1 - static_cast<int>(threadIdx.x)] += 1; }
KERNEL by_local_table(int* first, int* second) {
    int* rows[] = {first, second, first + 1, second + 1, first + 2};
    *rows[first[0] % 5] = 1;
}
KERNEL from_graph(int** rows) { rows[0][threadIdx.x] += 2; }
KERNEL in_heap(int** place, int* out) {
    if (threadIdx.x == 0) *place = new int[32];
    __syncthreads();
    out[threadIdx.x] += (*place)[threadIdx.x] = 3;
}

KERNEL awaits(volatile int* flag) {
    while (*flag == 0) __nanosleep(1000);
}
KERNEL signals(int* flag) { atomicExch(flag, 1); }

namespace {

void require(cudaError_t result) {
    if (result == cudaSuccess) return;
    std::printf("a call returned %s\n", cudaGetErrorName(result));
    std::exit(70);
}

template <class Value>
Value* on_gpu(const std::vector<Value>& values) {
    Value* copy = nullptr;
    require(cudaMalloc(&copy, values.size() * sizeof(Value)));
    require(cudaMemcpy(copy, values.data(), values.size() * sizeof(Value), cudaMemcpyDefault));
    return copy;
}

int* filled(std::size_t count, int value = 0) { return on_gpu(std::vector<int>(count, value)); }

// 0, 1, 2 and so on, with one exception.
int* ids_with(int count, int place = 0, int id = 0) {
    std::vector<int> ids(count);
    std::iota(ids.begin(), ids.end(), 0);
    ids[place] = id;
    return on_gpu(ids);
}

void print_sum(const char* name, const int* values, std::size_t count) {
    std::vector<int> copy(count);
    require(cudaGetLastError());
    require(cudaMemcpy(copy.data(), values, count * sizeof(int), cudaMemcpyDefault));
    std::printf("%s %lld\n", name, std::accumulate(copy.begin(), copy.end(), 0LL));
}

cudaStream_t new_stream() {
    cudaStream_t stream = nullptr;
    require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

template <class Launch>
cudaGraph_t captured(const Launch& launch) {
    auto* const stream = new_stream();
    cudaGraph_t graph = nullptr;
    require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(stream);
    require(cudaStreamEndCapture(stream, &graph));
    return graph;
}

cudaGraphExec_t instantiated(cudaGraph_t graph) {
    cudaGraphExec_t executable = nullptr;
    require(cudaGraphInstantiate(&executable, graph));
    return executable;
}

void ids_padded_to_tiles() {
    int* out = filled(256);
    padded_ids<<<4, 64>>>(filled(129, 1), filled(1, 144), out);  // @padded_launch
    print_sum("out", out, 256);
}

void stale_id() {
    int* out = filled(64);
    look_up<<<2, 32>>>(filled(64, 1), ids_with(64, 37, 700), out);
    print_sum("out", out, 64);
}

void one_in_many() {
    constexpr int count = 1 << 26;
    int* out = filled(count);
    look_up<<<count / 256, 256>>>(filled(count, 1), ids_with(count, 12345678, count), out);
    print_sum("out", out, count);
}

void late_replay() {
    int* out = filled(128);
    int* neighbour = filled(128);
    int* ids = ids_with(128);
    auto* const executable = instantiated(captured([&](cudaStream_t stream) {
        scatter<<<1, 128, 0, stream>>>(out, ids);  // @captured
    }));
    for (int replay = 1; replay <= 100; ++replay) {
        const int id = replay == 70 ? 130 : 5;
        require(cudaMemcpy(ids + 5, &id, sizeof id, cudaMemcpyDefault));
        std::printf("replay %d\n", replay);
        std::fflush(stdout);
        require(cudaGraphLaunch(executable, nullptr));
        require(cudaDeviceSynchronize());
    }
    print_sum("neighbour", neighbour, 128);
}

// The program never waits after the last launch.
void each_kind() {
    const int* table = filled(64, 1);
    const int* ids = ids_with(64, 3, 1 << 28);
    const auto show = [](const char* name, const auto& launch) {
        int* out = filled(256);
        launch(out);
        print_sum(name, out, 64);
    };
    show("scatter", [&](int* out) { scatter<<<1, 64>>>(out, ids_with(64, 3, -2)); });
    show("count_ids", [&](int* out) { count_ids<<<1, 64>>>(filled(64, 1), ids, out); });
    show("copy_async", [&](int* out) { copy_async<<<1, 64>>>(table, ids, out); });
    show("in_function", [&](int* out) { in_function<<<1, 64>>>(table, ids_with(64, 3, 70), out); });
    show("in_struct", [&](int* out) { in_struct<<<1, 64>>>(out, {64, table, ids}); });
    show("swapped", [&](int* out) { swapped<<<1, 64>>>(out, filled(64), ids, 4); });
    show("in_shared", [&](int* out) { in_shared<<<1, 64>>>(ids_with(64, 3, -1), out); });
    show("in_dynamic_shared", [&](int* out) { in_dynamic_shared<<<1, 64, 256>>>(ids_with(64, 3, 64), out); });
    show("shared_under_branch", [&](int* out) { shared_under_branch<<<1, 64>>>(ids_with(64, 40, 0), out); });
    show("shared_in_loop", [&](int* out) { shared_in_loop<<<1, 64>>>(filled(1, 65), out); });
    show("shared_after_exit", [&](int* out) { shared_after_exit<<<1, 64, 256>>>(ids, out); });
    show("misaligned", [&](int* out) { misaligned<<<1, 1>>>(table, filled(1, 1), out); });
    show("in_constant", [&](int* out) { in_constant<<<1, 64>>>(ids, out); });
    show("row_sums", [&](int* out) { row_sums<<<1, 2>>>(filled(100, 1), on_gpu<int>({0, 40, 120}), out); });
    show("leaves_early", [&](int* out) { leaves_early<<<1, 64>>>(out, ids); });
    show("copy_misaligned", [&](int* out) { copy_misaligned<<<1, 16>>>(table, ids_with(16), out); });
    in_variable<<<1, 64>>>(ids_with(64, 3, 64));
}

void updated_node() {
    int* out = filled(64);
    int* ids = ids_with(64, 9, 64);
    auto* const graph =
        captured([&, good = ids_with(64)](cudaStream_t stream) { scatter<<<1, 64, 0, stream>>>(out, good); });
    auto* const executable = instantiated(graph);
    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    cudaKernelNodeParams parameters{};
    require(cudaGraphGetNodes(graph, &node, &count));
    require(cudaGraphKernelNodeGetParams(node, &parameters));
    void* values[] = {&out, &ids};
    parameters.kernelParams = values;
    require(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
    require(cudaGraphLaunch(executable, nullptr));
    print_sum("out", out, 64);
}

void after_reset() {
    for (const int id : {0, 64, 0}) {
        scatter<<<1, 64>>>(filled(64), ids_with(64, 0, id));
        require(cudaDeviceReset());
    }
}

void variables() {
    const std::vector<int> values(64, 11);
    int* out = filled(64);
    int count = 0;
    require(cudaMemcpyToSymbol(weights, values.data(), sizeof weights));
    for (int i = 0; i < 2; ++i) uses_variables<<<1, 64>>>(out);
    print_sum("out", out, 64);
    require(cudaMemcpyFromSymbol(&count, calls, sizeof count));
    std::printf("calls %d, total %d\n", count, total);
}

void shared_by_data() {
    int* out = filled(256);
    shared_under_branch<<<1, 64>>>(ids_with(64), out);
    shared_in_loop<<<1, 64>>>(filled(1, 64), out + 64);
    shared_after_exit<<<1, 64, 256>>>(ids_with(64, 63, -1), out + 128);
    shared_swapped<<<1, 64>>>(filled(1, 5), out + 192);
    print_sum("out", out, 256);
}

void failed_assert() {
    asserts<<<1, 64>>>(ids_with(64, 3, 64));
    std::printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}

void limits() {
    int* out = filled(1024);
    const int* ids = ids_with(1024);
    const auto show = [] { std::printf("%s\n", cudaGetErrorName(cudaGetLastError())); };
    for (const unsigned threads : {64, 65, 64}) {
        bounded<<<1, threads>>>(out);
        show();
    }
    for (const int limit : {4096, 200000, 4096}) {
        require(cudaFuncSetAttribute(in_dynamic_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, limit));
        in_dynamic_shared<<<1, 1024, 4096>>>(ids, out);
        show();
        in_dynamic_shared<<<1, 1024, 200000>>>(ids, out);
        show();
    }
    cudaFuncAttributes attributes{};
    require(cudaFuncGetAttributes(&attributes, in_dynamic_shared));
    std::printf("%d registers\n", attributes.numRegs);
    print_sum("out", out, 1024);
}

template <class... Arguments>
void launch_with(cudaLaunchAttribute attribute, cudaStream_t stream, void (*kernel)(Arguments...),
                 Arguments... arguments) {
    const cudaLaunchConfig_t config{16, 64, 0, stream, &attribute, 1};
    require(cudaLaunchKernelEx(&config, kernel, arguments...));
}

void launch_kinds() {
    int* out = filled(4096);
    int* values = filled(1024);
    const auto launch = [&](cudaStream_t stream) {
        cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
        cudaLaunchAttribute cooperative{cudaLaunchAttributeCooperative};
        cudaLaunchAttribute dependent{cudaLaunchAttributeProgrammaticStreamSerialization};
        cluster.val.clusterDim = {16, 1, 1};
        cooperative.val.cooperative = dependent.val.programmaticStreamSerializationAllowed = 1;
        from_neighbour<<<16, 64, 0, stream>>>(out);
        launch_with(cluster, stream, cluster_ranks, out + 1024);
        launch_with(cooperative, stream, reverses, values, out + 2048);
        for (int amount = 1; amount < 5; ++amount) launch_with(dependent, stream, adds, out + 3072, amount);
    };
    require(cudaFuncSetAttribute(cluster_ranks, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    launch(nullptr);
    print_sum("launched", out, 4096);
    require(cudaGraphLaunch(instantiated(captured(launch)), nullptr));
    print_sum("replayed", out, 4096);
}

void graph_updates() {
    int* values = filled(64);
    const auto adding = [&](int amount) {
        return captured([&](cudaStream_t stream) { adds<<<1, 64, 0, stream>>>(values, amount); });
    };
    auto* const graph = adding(1);
    auto* const executable = instantiated(graph);
    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    cudaKernelNodeParams parameters{};
    require(cudaGraphGetNodes(graph, &node, &count));
    require(cudaGraphKernelNodeGetParams(node, &parameters));
    std::printf("its own kernel: %d\n", parameters.func == reinterpret_cast<void*>(adds));
    require(cudaGraphLaunch(executable, nullptr));
    cudaGraphExecUpdateResultInfo result{};
    require(cudaGraphExecUpdate(executable, adding(10), &result));
    require(cudaGraphLaunch(executable, nullptr));
    cudaGraph_t parent = nullptr;
    require(cudaGraphCreate(&parent, 0));
    require(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, adding(100)));
    require(cudaGraphLaunch(instantiated(parent), nullptr));
    print_sum("values", values, 64);
}

// Two allocations of 512 bytes lie side by side.
void odd_pointers() {
    int* first = filled(128);
    int* second = filled(128);
    int* far = filled(1 << 20);
    from_end<<<1, 64>>>(first + 128);
    from_end<<<1, 64>>>(far + (1 << 20));
    from_one<<<1, 64>>>(second - 1);
    at_distance<<<1, 64>>>(first, far - first);
    by_stride<<<2, 64>>>(first, far - first);
    by_difference<<<1, 64>>>(first, far, 1);
    by_byte_offset<<<1, 64>>>(first, on_gpu<std::ptrdiff_t>({4 * (far - first)}));
    by_table<<<2, 64>>>(on_gpu<int*>({second, far}), 0);
    for (int* optional : {second, static_cast<int*>(nullptr)}) either<<<1, 64>>>(optional, first);
    for (const int use_shared : {0, 1}) shared_or_global<<<1, 64>>>(far + 64, use_shared);
    recurses<<<1, 64>>>(far + 128);
    print_sum("first", first, 128);
    print_sum("second", second, 128);
    print_sum("far", far, 1 << 20);

    const auto page = static_cast<std::size_t>(getpagesize());
    auto* const pieces = static_cast<int*>(std::aligned_alloc(page, 2 * page));
    const auto count = static_cast<unsigned>(2 * page / sizeof(int));
    std::fill_n(pieces, count, 0);
    for (int* piece : {pieces, pieces + count / 2}) require(cudaHostRegister(piece, page, cudaHostRegisterMapped));
    adds<<<count / 64, 64>>>(pieces, 1);
    require(cudaDeviceSynchronize());
    std::printf("pieces %d\n", std::accumulate(pieces, pieces + count, 0));
}

// The first kernel ends only once the second has run.
void waiting_pair() {
    int* flag = filled(1);
    cudaFuncAttributes attributes{};
    require(cudaFuncGetAttributes(&attributes, signals));
    require(cudaDeviceSynchronize());
    auto* const second = new_stream();
    awaits<<<1, 1, 0, new_stream()>>>(flag);
    signals<<<1, 1, 0, second>>>(flag);
    require(cudaDeviceSynchronize());
    print_sum("flag", flag, 1);
}

const Link* list_of(const int* first, const int* second) {
    return on_gpu<Link>({{first, on_gpu<Link>({{second, nullptr}})}});
}

void loaded_pointers() {
    int* first = filled(128);
    int* second = filled(128);
    int** const rows = on_gpu<int*>({first, second - 1});
    for (int i = 0; i < 100000; ++i) by_table<<<2, 64>>>(rows, 1);
    from_loaded_end<<<2, 64>>>(on_gpu<int*>({first + 128, second + 128}));
    along_list<<<1, 64>>>(list_of(filled(64, 1), filled(64, 2)), first);
    in_heap<<<1, 32>>>(on_gpu<int*>({nullptr}), second);
    require(cudaGraphLaunch(
        instantiated(captured([&](cudaStream_t stream) { from_graph<<<1, 32, 0, stream>>>(rows); })), nullptr));
    print_sum("first", first, 128);
    print_sum("second", second, 128);
}

void bad_loaded_pointers() {
    int* too_short = filled(48);
    int* neighbour = filled(64);
    by_table<<<2, 64>>>(on_gpu<int*>({filled(64), too_short}), 0);
    print_sum("short", too_short, 48);
    print_sum("neighbour", neighbour, 64);
    int* freed = filled(1 << 20, 2);
    const auto* list = list_of(filled(64, 1), freed);
    require(cudaFree(freed));
    along_list<<<1, 64>>>(list, neighbour);
    print_sum("sum", neighbour, 64);
}

void many_threads() {
    std::vector<int*> buffers;
    std::vector<std::thread> threads;
    for (unsigned blocks = 1; blocks <= 8; ++blocks) buffers.push_back(filled(64 * blocks));
    for (unsigned blocks = 1; blocks <= 8; ++blocks) {
        threads.emplace_back([&, blocks] {
            auto* const stream = new_stream();
            for (int i = 0; i < 1000; ++i) adds<<<blocks, 64, 0, stream>>>(buffers[blocks - 1], 1);
            require(cudaStreamSynchronize(stream));
        });
    }
    for (auto& thread : threads) thread.join();
    for (unsigned blocks = 1; blocks <= 8; ++blocks) print_sum("sum", buffers[blocks - 1], 64 * blocks);
}

}  // namespace

int main(int count, char** words) {
    // clang-format off
    std::map<std::string, void (*)()> mistakes{
        {"ids_padded_to_tiles", ids_padded_to_tiles}, {"stale_id", stale_id}, {"one_in_many", one_in_many},
        {"late_replay", late_replay}, {"each_kind", each_kind}, {"updated_node", updated_node},
        {"after_reset", after_reset}, {"bad_loaded_pointers", bad_loaded_pointers}};
    std::map<std::string, void (*)()> programs{
        {"variables", variables}, {"failed_assert", failed_assert}, {"limits", limits}, {"launch_kinds", launch_kinds},
        {"graph_updates", graph_updates}, {"odd_pointers", odd_pointers}, {"waiting_pair", waiting_pair},
        {"many_threads", many_threads}, {"shared_by_data", shared_by_data}, {"loaded_pointers", loaded_pointers}};
    // clang-format on
    programs.merge(mistakes);
    programs.at(count == 2 ? words[1] : "")();
}
