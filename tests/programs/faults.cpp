// faults KIND STREAMS eager|graph [ENDING]: 200 launches, of which the 137th faults in the way that KIND names.

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "driver_setup.h"
#include "scenario.h"

namespace {

constexpr int launches = 200;
constexpr int guilty = 137;

struct Call {
    CUfunction function;
    CUdeviceptr pointer;
    int number = 0;
    unsigned shared = 0;
};

// A macro, so that the launch is on the line that uses it.
#define LAUNCH(call, stream)                                                  \
    cuLaunchKernel((call).function, 2, 1, 1, 32, 1, 1, (call).shared, stream, \
                   std::array<void*, 2>{&(call).pointer, &(call).number}.data(), nullptr)

Call bad_call(std::string_view kind, CUmodule module, CUdeviceptr buffer) {
    static std::vector<int> host(64);
    auto* const by_pointer = function_of(module, "_Z16fault_by_pointerPii");
    if (kind == "none") return {by_pointer, buffer};
    if (kind == "wild") return {by_pointer, CUdeviceptr{0x1234} << 32};
    if (kind == "null") return {by_pointer, 0};
    if (kind == "host") return {by_pointer, reinterpret_cast<CUdeviceptr>(host.data())};
    if (kind == "misaligned") return {by_pointer, buffer + 1};
    if (kind == "overrun") return {function_of(module, "fault_by_shared"), buffer, 50000, 256};
    if (kind == "no_shared") return {function_of(module, "fault_by_shared"), buffer, 1000};
    if (kind == "assert" || kind == "trap")
        return {function_of(module, ("fault_by_" + std::string{kind}).c_str()), buffer, 1};
    if (kind != "freed") new_context();
    // The driver puts its own things at the ends of a range that is free.
    const auto memory = allocate(512 << 20);
    if (kind == "freed") require(cuMemFree(memory));  // @the_free
    CUcontext peer = nullptr;
    require(cuCtxGetCurrent(&peer));
    use_device();
    if (kind == "peer") {
        require(cuCtxEnablePeerAccess(peer, 0));
        return {function_of(module, "fault_by_shared"), memory, 50000, 256};
    }
    return {by_pointer, memory + (256 << 20)};
}

// The other streams fork from the first and join it again, as a capture needs.
void connect(const std::vector<CUstream>& streams, bool forks) {
    for (std::size_t i = 1; i < streams.size(); ++i) {
        CUevent event = nullptr;
        require(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
        require(cuEventRecord(event, forks ? streams[0] : streams[i]));
        require(cuStreamWaitEvent(forks ? streams[i] : streams[0], event, 0));
    }
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 4) return 64;
    const bool in_graph = argv[3] == std::string_view{"graph"};
    const std::string_view ending = argc > 4 ? argv[4] : "";
    use_device();
    auto* const module = load_module(TEST_FILES "/images/faults.fatbin");
    const auto buffer = allocate(4096);
    std::vector<CUstream> streams(std::atoi(argv[2]));
    for (auto& stream : streams) stream = new_stream(CU_STREAM_NON_BLOCKING);
    // The guilty kernels run well too, and one that is innocent has a null pointer that it does not use.
    std::array<Call, 7> good{{{function_of(module, "_Z16fault_by_pointerPii"), buffer},
                              {function_of(module, "busy"), buffer, 20000},
                              {function_of(module, "fault_by_shared"), buffer, 0, 256},
                              {function_of(module, "_Z8optionalPii"), 0},
                              {function_of(module, "fault_by_assert"), buffer},
                              {function_of(module, "busy"), buffer, 1000},
                              {function_of(module, "fault_by_trap"), buffer}}};
    auto bad = bad_call(argv[1], module, buffer);

    if (in_graph) require(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (in_graph) connect(streams, true);
    for (int i = 1; i <= launches; ++i) {
        auto* const stream = streams[(i - 1) % streams.size()];
        if (i == guilty && ending == "after_wait") require(cuStreamSynchronize(stream));
        if (i == guilty) {
            LAUNCH(bad, stream);  // @guilty
            if (ending == "after_wait") break;
        } else {
            LAUNCH(good[i % good.size()], stream);  // @innocent
        }
    }
    if (in_graph) {
        CUgraph graph = nullptr;
        CUgraphExec executable = nullptr;
        connect(streams, false);
        require(cuStreamEndCapture(streams[0], &graph));
        require(cuGraphInstantiate(&executable, graph, 0));
        require(cuGraphLaunch(executable, streams[0]));
    }
    if (ending == "reset") cuDevicePrimaryCtxReset(0);
    if (ending == "reset" || ending == "unchecked") return 0;
    show(cuCtxSynchronize());  // @messenger
    show(LAUNCH(good[1], streams[0]));
    show(cuMemsetD8(buffer, 0, 4));
}
