// The fake driver's launches and occupancy answers.

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "gpu.h"
#include "probe_kernel.h"

using fake::give;

namespace {

const std::optional<CUresult> forced_result = [] {
    const char* value = std::getenv("FAKE_CUDA_RESULT");
    return value ? std::optional{static_cast<CUresult>(std::atoi(value))} : std::nullopt;
}();

fake::Request request_in(const CUlaunchConfig& config) {
    auto request = fake::request_in(config);
    for (unsigned i = 0; i < config.numAttrs; ++i) fake::apply(request, config.attrs[i].id, config.attrs[i].value);
    return request;
}

CUresult launch(const void* handle, const fake::Request& request, CUstream stream, void** parameters,
                void** extra = nullptr) {
    if (forced_result) return *forced_result;
    if (fake::is(handle, fake::Kind::unloaded_kernel)) std::raise(SIGSEGV);
    if (const auto result = fake::check_stream(stream); result != CUDA_SUCCESS) return result;
    auto* const context = fake::is_own_stream(stream) ? stream->context : fake::current_context;
    CUgraphNode_st work{fake::function_in(handle, context), request};
    auto* const function = work.function;
    if (!function || (function->module->context && function->module->context != context))
        return CUDA_ERROR_INVALID_HANDLE;
    const auto moment =
        fake::is_own_stream(stream) && stream->capture ? fake::Moment::node_added : fake::Moment::launch;
    auto result = verdict(function->facts, request, moment);
    if (result == CUDA_SUCCESS) result = fake::take_arguments(work, parameters, extra, moment);
    if (result == CUDA_SUCCESS && moment == fake::Moment::launch) result = fake::reserve_stack(function->local);
    if (result != CUDA_SUCCESS) return fake::invalidate(stream, result);
    return function->is_probe ? run_probe(request, parameters) : fake::submit(stream, work);
}

}  // namespace

extern "C" {

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** parameters,
                        void** extra) {
    return launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared}, stream, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                                   CUstream stream, void** parameters) {
    return launch(function, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, {}, true}, stream,
                  parameters);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters, void** extra) {
    return config ? launch(function, request_in(*config), config->hStream, parameters, extra)
                  : CUDA_ERROR_INVALID_VALUE;
}

[[gnu::alias("cuLaunchKernel")]] decltype(cuLaunchKernel) cuLaunchKernel_ptsz;
[[gnu::alias("cuLaunchCooperativeKernel")]] decltype(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
[[gnu::alias("cuLaunchKernelEx")]] decltype(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads, size_t shared) {
    if (!fake::is(function, fake::Kind::function)) return CUDA_ERROR_INVALID_HANDLE;
    return give(blocks, active_blocks(function->facts, threads, static_cast<unsigned>(shared)));
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction function, const CUlaunchConfig* config) {
    auto request = request_in(*config);
    if (request.cluster == fake::Size{}) request.cluster = function->facts.required_cluster;
    if (std::ranges::find(request.cluster, 0U) != request.cluster.end()) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    return give(clusters, active_clusters(function->facts, request));
}

CUresult cuOccupancyMaxPotentialClusterSize(int* blocks, CUfunction function, const CUlaunchConfig* /*config*/) {
    return give(blocks, function->facts.non_portable ? 16 : 8);
}

}  // extern "C"
