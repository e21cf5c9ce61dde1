// patched IMAGE KERNEL OFFSET launch|graph|busy [GOOD]: runs a kernel of patched.cu on a buffer of 256 bytes, which has
// a neighbour from its byte 512 on, and with 256 bytes of shared memory. GOOD runs with an offset of 0 come first. With
// busy, the graph is instantiated during another capture. Its second node stays within the neighbour. A graph with GOOD
// runs is destroyed before them.

#include <string_view>

#include "driver_setup.h"

int main(int argc, char** argv) {
    if (argc < 5) return 64;
    use_device();
    CUmodule module = nullptr;
    require(cuModuleLoad(&module, argv[1]));
    auto* const kernel = function_of(module, argv[2]);
    auto buffer = allocate(256);
    if (allocate(4096) != buffer + 512) return 77;
    require(cuMemsetD8(buffer, 0, 256));
    require(cuMemsetD8(buffer + 512, 0, 4096));
    auto* const stream = new_stream();
    const auto launch = [&](long long offset, CUdeviceptr start) {
        std::array<void*, 2> arguments{&start, &offset};
        require(cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 256, stream, arguments.data(), nullptr));  // @launch
    };
    const auto offset = std::atoll(argv[3]);
    const auto good = argc > 5 ? std::atoi(argv[5]) : 0;
    if (std::string_view{argv[4]} == "launch") {
        for (int i = 0; i <= good; ++i) launch(i == good ? offset : 0, buffer);
    } else {
        CUgraph graph = nullptr;
        CUgraphExec executable = nullptr;
        require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        launch(offset, buffer);
        launch(128, buffer + 512);
        require(cuStreamEndCapture(stream, &graph));
        const bool is_busy = std::string_view{argv[4]} == "busy";
        if (is_busy) require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
        require(cuGraphInstantiate(&executable, graph, 0));
        if (is_busy) require(cuStreamEndCapture(stream, &graph));
        if (good != 0) require(cuGraphDestroy(graph));
        for (int i = 0; i <= good; ++i) require(cuGraphLaunch(executable, stream));
    }
    std::printf("%d\n", cuStreamSynchronize(stream));
}
