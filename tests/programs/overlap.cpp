// Prints 2 for each pair of programmatic dependent launches that overlapped: one eager, and one in a graph.

#include <array>

#include "driver_setup.h"
#include "scenario.h"

int main() {
    use_device();
    auto* const module = load_module(TEST_FILES "/images/faults.fatbin");
    const std::array functions{function_of(module, "primary"), function_of(module, "dependent")};
    auto* const stream = new_stream();
    auto flag = allocate(4);
    int cycles = 1 << 30;
    std::array<void*, 2> arguments{&flag, &cycles};
    CUlaunchAttribute overlaps{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
    overlaps.value.programmaticStreamSerializationAllowed = 1;
    // A kernel's first launch loads it, which waits for the GPU.
    require(cuLaunchKernel(functions[1], 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr));

    for (const bool in_graph : {false, true}) {
        require(cuMemsetD8(flag, 0, 4));
        if (in_graph) require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        for (const unsigned i : {0, 1}) {
            const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, &overlaps, i};
            require(cuLaunchKernelEx(&config, functions.at(i), arguments.data(), nullptr));
        }
        if (in_graph) {
            CUgraph graph = nullptr;
            CUgraphExec executable = nullptr;
            require(cuStreamEndCapture(stream, &graph));
            require(cuGraphInstantiate(&executable, graph, 0));
            require(cuGraphLaunch(executable, stream));
        }
        int seen = 0;
        require(cuMemcpyDtoH(&seen, flag, sizeof seen));
        show(seen);
    }
}
