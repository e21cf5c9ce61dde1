// Times calls past the preloaded library and through it, in turns within one process, so that both sides meet the
// same machine. Launches go round 256 kernels with ever other shapes, as those of a real program do.

#include <ctime>

#include "process/modules.h"
#include "programs/driver_setup.h"
#include "timing.h"

namespace {

constexpr int kernel_count = 256;

std::vector<CUfunction> load_kernels() {
    std::string ptx = ".version 6.0\n.target sm_50\n.address_size 64\n";
    for (int i = 0; i < kernel_count; ++i)
        ptx += ".entry k" + std::to_string(i) + "(.param .u64 a, .param .u64 b, .param .u32 n) { ret; }\n";
    CUmodule module = nullptr;
    require(cuModuleLoadData(&module, ptx.c_str()));
    std::vector<CUfunction> functions(kernel_count);
    for (int i = 0; i < kernel_count; ++i) functions[i] = function_of(module, ("k" + std::to_string(i)).c_str());
    return functions;
}

// Each thread writes `step` to p[offset + its index].
CUfunction load_writer() {
    CUmodule module = nullptr;
    require(cuModuleLoadData(&module, R"(.version 6.0
        .target sm_50
        .address_size 64
        .entry write(.param .u64 p, .param .u32 offset, .param .u32 step) {
            .reg .b32 %i, %offset, %step; .reg .b64 %p;
            ld.param.u64 %p, [p]; ld.param.u32 %offset, [offset]; ld.param.u32 %step, [step];
            mov.u32 %i, %tid.x; add.u32 %i, %i, %offset; mad.wide.u32 %p, %i, 4, %p;
            st.global.u32 [%p], %step;
            ret;
        })"));
    return function_of(module, "write");
}

template <class Function>
std::array<Function*, 2> bare_and_hooked(const char* symbol) {
    const std::string name = symbol;
    void* hooked = nullptr;
    require(cuGetProcAddress(name.substr(0, name.find("_v2")).c_str(), &hooked, 12000, 0, nullptr));
    void* const bare = launchcheck::module_named("libcuda.so").value().symbol(symbol);
    if (hooked == bare) require(CUDA_ERROR_NOT_SUPPORTED);  // Nothing is preloaded, so there is nothing to measure.
    return {reinterpret_cast<Function*>(bare), reinterpret_cast<Function*>(hooked)};
}

// In nanoseconds. The driver's own threads are idle here, so this is launchcheck's.
double time_of_other_threads() {
    const auto time_of = [](clockid_t clock) {
        timespec time{};
        clock_gettime(clock, &time);
        return 1e9 * static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec);
    };
    return time_of(CLOCK_PROCESS_CPUTIME_ID) - time_of(CLOCK_THREAD_CPUTIME_ID);
}

template <class Function, class Call>
void compare(const char* symbol, Call call, const char* label = nullptr) {
    constexpr int batches = 150;
    constexpr int calls = 500;
    const auto sides = bare_and_hooked<Function>(symbol);
    std::array<std::vector<double>, 2> times;
    const auto before = time_of_other_threads();
    for (int batch = 0; batch < 2 * batches; ++batch) {
        times.at(batch % 2).push_back(time_each(calls, [&](int i) { require(call(sides.at(batch % 2), i)); }));
        require(cuCtxSynchronize());
    }
    const auto bare = median(times[0]);
    const auto watched = median(times[1]);
    std::printf("  %-26s bare %7.1f ns, watched %7.1f ns: %+6.1f ns, %.3f times, and %4.0f ns on our thread\n",
                label ? label : symbol, bare, watched, watched - bare, watched / bare,
                (time_of_other_threads() - before) / (batches * calls));
}

// The other calls that frameworks make often.
void compare_other_calls(CUfunction kernel, CUdeviceptr buffer) {
    const std::array streams{new_stream(CU_STREAM_NON_BLOCKING), new_stream(CU_STREAM_NON_BLOCKING)};
    CUevent event = nullptr;
    require(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    compare<decltype(cuMemsetD8Async)>(
        "cuMemsetD8Async", [&](auto* set, int i) { return set(buffer + i * 512UL, 0, 256, streams.at(i % 2)); });
    compare<decltype(cuMemcpyDtoDAsync)>("cuMemcpyDtoDAsync_v2", [&](auto* copy, int i) {
        return copy(buffer + i * 512UL, buffer + i * 512UL + 256, 256, streams.at(i % 2));
    });
    compare<decltype(cuEventRecord)>("cuEventRecord", [&](auto* record, int) { return record(event, streams[0]); });
    compare<decltype(cuEventQuery)>("cuEventQuery", [&](auto* query, int) { return query(event); });
    compare<decltype(cuStreamWaitEvent)>("cuStreamWaitEvent",
                                         [&](auto* wait, int) { return wait(streams[1], event, 0); });
    compare<decltype(cuStreamSynchronize)>("cuStreamSynchronize", [&](auto* wait, int) { return wait(streams[0]); });
    // A library opts in again before each launch.
    std::array<void*, 3> values{&buffer, &buffer, &buffer};
    require(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536));
    require(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, streams[0], values.data(), nullptr));
    compare<decltype(cuFuncSetAttribute)>("cuFuncSetAttribute", [&](auto* set, int) {
        return set(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536);
    });
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    require(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    require(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, streams[0], values.data(), nullptr));
    require(cuStreamEndCapture(streams[0], &graph));
    require(cuGraphInstantiate(&executable, graph, 0));
    compare<decltype(cuGraphLaunch)>("cuGraphLaunch",
                                     [&](auto* replay, int) { return replay(executable, streams[0]); });
}

}  // namespace

int main() {
    use_device();
    const auto kernels = load_kernels();
    std::uint64_t value = 0;
    std::array<void*, 3> values{&value, &value, &value};
    const auto threads = [](int i) { return 32U << i % 5; };
    compare<decltype(cuLaunchKernel)>("cuLaunchKernel", [&](auto* launch, int i) {
        return launch(kernels[i % kernel_count], 1 + i % 7, 1, 1, threads(i), 1, 1, i % 3 * 1024, nullptr,
                      values.data(), nullptr);
    });
    compare<decltype(cuLaunchCooperativeKernel)>("cuLaunchCooperativeKernel", [&](auto* launch, int i) {
        return launch(kernels[i % kernel_count], 1 + i % 7, 1, 1, threads(i), 1, 1, 0, nullptr, values.data());
    });
    int has_clusters = 0;
    require(cuDeviceGetAttribute(&has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 0));
    CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    cluster.value.clusterDim = {2, 1, 1};
    compare<decltype(cuLaunchKernelEx)>("cuLaunchKernelEx", [&](auto* launch, int i) {
        const CUlaunchConfig config{
            2U + i % 7 * 2, 1, 1, threads(i), 1, 1, 0, nullptr, &cluster, has_clusters != 0 ? 1U : 0U};
        return launch(&config, kernels[i % kernel_count], values.data(), nullptr);
    });

    // No two of these launches are alike. The offsets come in no order, so few are the hardest yet.
    constexpr unsigned places = 1 << 20;
    auto* const writer = load_writer();
    const auto buffer = allocate(std::size_t{128} * places);
    for (const std::string_view changed :
         {"a new step each time", "a new pointer each time", "a new offset each time"}) {
        unsigned count = 0;
        const auto launch_new = [&](auto* launch, int /*i*/) {
            const auto place = ++count * 2654435761U % places;
            auto pointer = buffer + (changed.starts_with("a new pointer") ? std::size_t{128} * place : 0);
            auto offset = changed.starts_with("a new offset") ? 32 * place : 0;
            std::array<void*, 3> arguments{&pointer, &offset, &count};
            return launch(writer, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments.data(), nullptr);
        };
        compare<decltype(cuLaunchKernel)>("cuLaunchKernel", launch_new, std::string{changed}.c_str());
    }
    compare_other_calls(kernels.front(), buffer);
}
