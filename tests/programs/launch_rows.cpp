// launch_rows ROWS IMAGE...: makes each launch in a file of rows, and prints the row with the driver's answers.

#include <iostream>
#include <vector>

#include "driver_setup.h"
#include "support/rows.h"

namespace {

using launchcheck::testing::Row;

CUfunction find_kernel(const std::vector<CUmodule>& modules, const std::string& name) {
    CUfunction function = nullptr;
    for (auto* module : modules) {
        if (cuModuleGetFunction(&function, module, name.c_str()) == CUDA_SUCCESS) return function;
    }
    require(CUDA_ERROR_NOT_FOUND);
    return nullptr;
}

// The kernel may come from an earlier row, so it is put back to how it was loaded.
void set_attributes(CUfunction function, Row& row) {
    int static_shared = 0;
    require(cuFuncGetAttribute(&static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function));
    require(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 49152 - static_shared));
    require(
        cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, row.non_portable_cluster));
    if (!row.opt_in) return;
    row.opt_in_result = cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, *row.opt_in);
}

void ask_occupancy(CUfunction function, Row& row, CUlaunchConfig config) {
    int answer = 0;
    row.blocks_per_sm = row.max_active_clusters = std::nullopt;
    const auto threads = row.launch.block.volume();
    if (threads > 0 && threads <= 1024 && config.sharedMemBytes <= INT32_MAX &&
        cuOccupancyMaxActiveBlocksPerMultiprocessor(&answer, function, static_cast<int>(threads),
                                                    config.sharedMemBytes) == 0) {
        row.blocks_per_sm = answer;
    }
    if (row.launch.cooperative && cuOccupancyMaxActiveClusters(&answer, function, &config) == 0)
        row.max_active_clusters = answer;
}

void instantiate(CUgraph graph, Row& row) {
    CUgraphExec executable = nullptr;
    if (row.result == CUDA_SUCCESS) row.instantiate = cuGraphInstantiate(&executable, graph, 0);
    if (row.instantiate == CUDA_SUCCESS) require(cuGraphExecDestroy(executable));
    if (graph) require(cuGraphDestroy(graph));
}

void launch(CUfunction function, CUstream stream, Row& row) {
    const auto grid = row.launch.grid;
    const auto block = row.launch.block;
    const auto shared = row.launch.granted_shared();
    std::vector<CUlaunchAttribute> attributes;
    if (const auto& cluster = row.launch.cluster) {
        attributes.push_back({CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION});
        attributes.back().value.clusterDim = {cluster->x, cluster->y, cluster->z};
    }
    if (row.launch.cooperative) {
        attributes.push_back({CU_LAUNCH_ATTRIBUTE_COOPERATIVE});
        attributes.back().value.cooperative = 1;
    }
    const CUlaunchConfig config{grid.x,  grid.y, grid.z, block.x,           block.y,
                                block.z, shared, stream, attributes.data(), static_cast<unsigned>(attributes.size())};
    ask_occupancy(function, row, config);

    CUgraph graph = nullptr;
    row.instantiate.reset();
    if (row.api == "cuLaunchKernel") {
        row.result = cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream,
                                    null_argument(), nullptr);
    } else if (row.api == "cuLaunchCooperativeKernel") {
        row.result = cuLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                                               stream, null_argument());
    } else if (row.api == "cuLaunchKernelEx") {
        row.result = cuLaunchKernelEx(&config, function, null_argument(), nullptr);
    } else if (row.api == "capture") {
        require(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        row.result = cuLaunchKernelEx(&config, function, null_argument(), nullptr);
        cuStreamEndCapture(stream, &graph);
        instantiate(graph, row);
    } else {
        const CUDA_KERNEL_NODE_PARAMS parameters{function, grid.x,  grid.y, grid.z,         block.x,
                                                 block.y,  block.z, shared, null_argument()};
        CUgraphNode node = nullptr;
        require(cuGraphCreate(&graph, 0));
        row.result = cuGraphAddKernelNode(&node, graph, nullptr, 0, &parameters);
        instantiate(graph, row);
    }
}

}  // namespace

int main(int argc, char** argv) {
    use_device();
    std::vector<CUmodule> modules;
    for (int i = 2; i < argc; ++i) modules.push_back(load_module(argv[i]));
    CUstream stream = nullptr;
    require(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    auto rows = launchcheck::testing::parse_rows(contents_of(argv[1]));
    for (auto& row : rows) {
        auto* const function = find_kernel(modules, row.kernel);
        set_attributes(function, row);
        launch(function, stream, row);
    }
    require(cuCtxSynchronize());
    std::cout << launchcheck::testing::print_rows(rows);
}
