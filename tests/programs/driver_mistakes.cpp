// Launch mistakes made through each of the driver's entry points.

#include <dlfcn.h>

#include "driver_setup.h"
#include "scenario.h"

extern "C" {
decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
decltype(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
decltype(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
}

namespace {

const std::string limits = TEST_FILES "/images/limits.fatbin";
const std::string declared = TEST_SOURCES "/programs/declared.ptx";

CUfunction kernel(const char* name, const std::string& image = limits) {
    use_device();
    return function_of(load_module(image), name);
}

CUkernel library_kernel(const char* name) {
    use_device();
    CUlibrary library = nullptr;
    CUkernel result = nullptr;
    require(cuLibraryLoadData(&library, contents_of(limits).c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    require(cuLibraryGetKernel(&result, library, name));
    return result;
}

CUDA_KERNEL_NODE_PARAMS node(CUfunction function, unsigned grid, unsigned block) {
    return {function, grid, 1, 1, block, 1, 1, 0, null_argument()};
}

CUgraph new_graph() {
    CUgraph graph = nullptr;
    require(cuGraphCreate(&graph, 0));
    return graph;
}

CUgraphNode add_node(CUgraph graph, const CUDA_KERNEL_NODE_PARAMS& parameters) {
    CUgraphNode added = nullptr;
    require(cuGraphAddKernelNode(&added, graph, nullptr, 0, &parameters));  // @add_node
    return added;
}

CUgraphExec instantiated(CUgraph graph) {
    CUgraphExec executable = nullptr;
    show(cuGraphInstantiate(&executable, graph, 0));  // @instantiate
    return executable;
}

// One launch of 1025 threads through each entry point and by each route to it.
void entry_points() {
    auto* const plain = kernel("plain");
    constexpr auto per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    for (auto* launch :
         {cuLaunchKernel, cuLaunchKernel_ptsz, procedure<decltype(cuLaunchKernel)>("cuLaunchKernel", 12000),
          procedure<decltype(cuLaunchKernel)>("cuLaunchKernel", 12000, per_thread),
          reinterpret_cast<decltype(cuLaunchKernel)*>(dlsym(RTLD_DEFAULT, "cuLaunchKernel")),
          reinterpret_cast<decltype(cuLaunchKernel)*>(dlsym(RTLD_NEXT, "cuLaunchKernel_ptsz"))}) {
        show(launch(plain, 1, 1, 1, 1025, 1, 1, 0, nullptr, null_argument(), nullptr));
    }
    for (auto* launch :
         {cuLaunchCooperativeKernel, cuLaunchCooperativeKernel_ptsz,
          procedure<decltype(cuLaunchCooperativeKernel)>("cuLaunchCooperativeKernel", 12000, per_thread)}) {
        show(launch(plain, 1, 1, 1, 1025, 1, 1, 0, nullptr, null_argument()));
    }
    const CUlaunchConfig config{1, 1, 1, 1025, 1, 1};
    for (auto* launch :
         {cuLaunchKernelEx, cuLaunchKernelEx_ptsz, procedure<decltype(cuLaunchKernelEx)>("cuLaunchKernelEx", 12000)}) {
        show(launch(&config, plain, null_argument(), nullptr));
    }
}

void registers() {
    show(
        cuLaunchKernel(kernel("registers80"), 1, 1, 1, 800, 1, 1, 0, nullptr, null_argument(), nullptr));  // @registers
}

void kernel_handle() {
    auto* const handle = reinterpret_cast<CUfunction>(library_kernel("bounds200"));
    show(cuLaunchKernel(handle, 1, 1, 1, 200, 1, 1, 0, nullptr, null_argument(), nullptr));
    show(cuLaunchKernel(handle, 1, 1, 1, 201, 1, 1, 0, nullptr, null_argument(), nullptr));  // @kernel_handle
}

// What is set on a kernel's function overrides what is set on the kernel.
void overridden_opt_in() {
    auto* const handle = library_kernel("plain");
    CUfunction function = nullptr;
    require(cuKernelGetFunction(&function, handle));
    require(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1000));  // @the_override
    require(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000, handle, 0));
    function = reinterpret_cast<CUfunction>(handle);
    show(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 60000, nullptr, null_argument(), nullptr));  // @overridden_opt_in
}

void required_block() {
    auto* const function = kernel("required32x4", declared);
    show(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, null_argument(), nullptr));
    show(cuLaunchKernel(function, 1, 1, 1, 128, 1, 1, 0, nullptr, null_argument(), nullptr));  // @required_block
}

void loaded_from_file() {
    use_device();
    CUmodule module = nullptr;
    require(cuModuleLoad(&module, declared.c_str()));
    auto* const function = function_of(module, "required32x4");
    show(cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, null_argument(), nullptr));  // @loaded_from_file
}

void enumerated() {
    use_device();
    std::array<CUfunction, 3> functions{};
    const auto enumerate = procedure<decltype(cuModuleEnumerateFunctions)>("cuModuleEnumerateFunctions", 12040);
    require(enumerate(functions.data(), functions.size(), load_module(declared)));
    for (auto* function : functions)
        show(cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, nullptr, null_argument(), nullptr));
}

void no_context() {
    auto* const function = kernel("plain");
    require(cuCtxSetCurrent(nullptr));
    show(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, null_argument(), nullptr));  // @no_context
}

void null_function() {
    use_device();
    show(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    show(cuLaunchKernelEx(nullptr, nullptr, nullptr, nullptr));
}

void node_added() {
    const auto parameters = node(kernel("plain"), 0, 32);
    CUgraphNode added = nullptr;
    show(cuGraphAddKernelNode(&added, new_graph(), nullptr, 0, &parameters));  // @node_added
}

void node_added_as_in_11() {
    const CUDA_KERNEL_NODE_PARAMS_v1 parameters{kernel("plain"), 1, 70000, 1, 1, 1, 1, 0, null_argument()};
    auto* const add =
        procedure<CUresult(CUgraphNode*, CUgraph, void*, size_t, const void*)>("cuGraphAddKernelNode", 11080);
    CUgraphNode added = nullptr;
    show(add(&added, new_graph(), nullptr, 0, &parameters));  // @node_added_as_in_11
}

void generic_node() {
    CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_KERNEL};
    parameters.kernel = {nullptr, 1, 1, 1, 256, 1, 1, 0, null_argument(), nullptr, library_kernel("bounds200")};
    CUgraphNode added = nullptr;
    show(cuGraphAddNode_v2(&added, new_graph(), nullptr, nullptr, 0, &parameters));  // @generic_node
}

void node_updated() {
    auto parameters = node(kernel("plain"), 1, 32);
    auto* const added = add_node(new_graph(), parameters);
    parameters.sharedMemBytes = 50000;
    show(cuGraphKernelNodeSetParams(added, &parameters));  // @node_updated
}

void executable_updated() {
    auto parameters = node(kernel("registers80"), 1, 32);
    auto* const graph = new_graph();
    auto* const added = add_node(graph, parameters);
    auto* const executable = instantiated(graph);
    show(cuGraphLaunch(executable, nullptr));
    parameters.blockDimX = 1024;
    show(cuGraphExecKernelNodeSetParams(executable, added, &parameters));  // @executable_updated
}

void node_attribute() {
    auto* const added = add_node(new_graph(), node(kernel("plain"), 3, 32));
    CUlaunchAttributeValue value{};
    value.clusterDim = {2, 1, 1};
    show(cuGraphKernelNodeSetAttribute(added, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value));  // @node_attribute
}

void child_graph() {
    auto* const function = kernel("registers80");
    auto* const child = new_graph();
    add_node(child, node(function, 1, 768));
    add_node(child, node(function, 1, 800));
    auto* const graph = new_graph();
    CUgraphNode added = nullptr;
    require(cuGraphAddChildGraphNode(&added, graph, nullptr, 0, child));
    instantiated(graph);
}

void whole_graph_updated() {
    auto* const function = kernel("registers80");
    std::array graphs{new_graph(), new_graph()};
    add_node(graphs[0], node(function, 1, 768));
    add_node(graphs[1], node(function, 1, 800));
    CUgraphExecUpdateResultInfo info{};
    show(cuGraphExecUpdate(instantiated(graphs[0]), graphs[1], &info));
}

void node_mended() {
    auto parameters = node(kernel("registers80"), 1, 1024);
    auto* const graph = new_graph();
    auto* const added = add_node(graph, parameters);
    parameters.blockDimX = 256;
    require(cuGraphKernelNodeSetParams(added, &parameters));
    show(cuGraphLaunch(instantiated(graph), nullptr));
}

void captured() {
    auto* const function = kernel("registers80");
    auto* const stream = new_stream();
    CUgraph graph = nullptr;
    require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    show(cuLaunchKernel(function, 1, 1, 1, 800, 1, 1, 0, stream, null_argument(), nullptr));  // @captured
    require(cuStreamEndCapture(stream, &graph));
    instantiated(graph);
}

}  // namespace

int main(int argc, char** argv) {
    return run_scenario(argc, argv,
                        {{"entry_points", entry_points},
                         {"registers", registers},
                         {"kernel_handle", kernel_handle},
                         {"overridden_opt_in", overridden_opt_in},
                         {"required_block", required_block},
                         {"loaded_from_file", loaded_from_file},
                         {"enumerated", enumerated},
                         {"no_context", no_context},
                         {"null_function", null_function},
                         {"node_added", node_added},
                         {"node_added_as_in_11", node_added_as_in_11},
                         {"generic_node", generic_node},
                         {"node_updated", node_updated},
                         {"executable_updated", executable_updated},
                         {"node_attribute", node_attribute},
                         {"child_graph", child_graph},
                         {"whole_graph_updated", whole_graph_updated},
                         {"node_mended", node_mended},
                         {"captured", captured}});
}
