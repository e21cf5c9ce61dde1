#pragma once

// What both runtime doors do. They only open a scope, in which the driver door counts and judges. A runtime older than
// 13 refuses a bad grid or block by itself, and only then is it for them to report.

#include <driver_types.h>
#include <vector_types.h>

#include <utility>

#include "intercept/this_process.h"

namespace launchcheck {

inline Dim3 to_dim3(dim3 size) { return {size.x, size.y, size.z}; }

inline std::pair<Launch, CUstream> described(dim3 grid, dim3 block, std::size_t shared, bool cooperative,
                                             CUstream stream) {
    return {{to_dim3(grid), to_dim3(block), shared, {}, cooperative}, stream};
}

inline std::pair<Launch, CUstream> described(const cudaLaunchConfig_t* config) {
    if (!config) return {};
    Launch launch{to_dim3(config->gridDim), to_dim3(config->blockDim), config->dynamicSmemBytes};
    for (unsigned i = 0; config->attrs && i < config->numAttrs; ++i) {
        const auto& [id, padding, value] = config->attrs[i];
        if (id == cudaLaunchAttributeCooperative) launch.cooperative = value.cooperative != 0;
        if (id == cudaLaunchAttributeClusterDimension) {
            launch.set_cluster({value.clusterDim.x, value.clusterDim.y, value.clusterDim.z});
        }
    }
    return {launch, config->stream};
}

[[gnu::always_inline]] inline void open_scope(const void* stub, std::size_t shared) {
    auto& scope = this_thread.scope;
    if (scope.depth++ == 0) scope = {.depth = 1, .stub = stub, .shared = shared};
}

[[gnu::cold, gnu::noinline]] inline void report_scope(cudaError_t result, const std::pair<Launch, CUstream>& call) {
    const auto& scope = this_thread.scope;
    // With eager loading, a first launch fetches all kernels, and nothing tells which is this one.
    if (scope.fetches == 1) emit(event::StubResolved{scope.stub, scope.fetched});
    auto* const current = result == cudaSuccess || scope.reached_driver ? nullptr : watch();
    if (!current) return;
    count(*current, &Totals::launches);
    event::Attempt attempt{"a launch", {nullptr, call.first, call.second}};
    emit(event::LaunchRefused{{attempt.name, {result, true}}, attempt, scope.stub});
}

// `describe` gives the launch and its stream. It is not called for a good launch of a kernel that was fetched before.
template <class Describe>
[[gnu::always_inline]] inline void close_scope(cudaError_t result, const Describe& describe) {
    auto& scope = this_thread.scope;
    // CUPTI may have been subscribed to in the middle of a call.
    if (scope.depth == 0 || --scope.depth > 0) return;
    if (result != cudaSuccess || scope.fetches == 1) report_scope(result, describe());
}

}  // namespace launchcheck
