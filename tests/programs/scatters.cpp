// scatters HOW [aloud]: runs `scatter` of gpu_checks.cu on a buffer of 256 bytes. HOW is launch, graph, unload, reset
// or unawaited.

#include <array>
#include <string>

#include "driver_setup.h"

int main(int argc, char** argv) {
    const std::string how = argv[1];
    const auto tell = [&](const char* step) { return argc > 2 && std::fprintf(stderr, "%s\n", step) > 0; };
    use_device();
    auto* const module = load_module(TEST_FILES "/images/gpu_checks.ptx");
    auto* const scatter = function_of(module, "scatter");
    auto* const stream = new_stream();
    std::array buffers{allocate(256), allocate(256)};
    for (const auto buffer : buffers) require(cuMemsetD8(buffer, 0, 256));
    std::array<void*, 2> values{buffers.data(), &buffers[1]};

    if (how == "graph") require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    require(cuLaunchKernel(scatter, 2, 1, 1, 32, 1, 1, 0, stream, values.data(), nullptr));  // @launch
    if (how == "graph") {
        CUgraph graph = nullptr;
        CUgraphExec executable = nullptr;
        CUgraphNode node = nullptr;
        std::size_t count = 1;
        CUDA_KERNEL_NODE_PARAMS parameters{};
        require(cuStreamEndCapture(stream, &graph));
        require(cuGraphInstantiate(&executable, graph, 0));
        require(cuGraphGetNodes(graph, &node, &count));
        require(cuGraphKernelNodeGetParams(node, &parameters));
        require(parameters.func == scatter ? cuGraphLaunch(executable, stream) : CUDA_ERROR_UNKNOWN);
    }
    tell("launched");
    if (how == "unawaited") return 0;
    require(how == "unload"  ? cuModuleUnload(module)
            : how == "reset" ? cuDevicePrimaryCtxReset(0)
                             : cuStreamSynchronize(stream));
    tell("waited");
}
