#pragma once

// The door for a shared runtime.

#include "intercept/call.h"
#include "intercept/runtime_scope.h"

namespace launchcheck::hook {

template <bool Cooperative>
[[gnu::always_inline]] inline cudaError_t runtime_launch(
    Call<cudaError_t, const void*, dim3, dim3, void**, std::size_t, cudaStream_t> call, const void* stub, dim3 grid,
    dim3 block, void** arguments, std::size_t shared, cudaStream_t stream) {
    open_scope(stub, shared);
    const auto result = call(stub, grid, block, arguments, shared, stream);
    close_scope(result, [&] { return described(grid, block, shared, Cooperative, stream); });
    return result;
}

[[gnu::always_inline]] inline cudaError_t runtime_launch_ex(
    Call<cudaError_t, const cudaLaunchConfig_t*, const void*, void**> call, const cudaLaunchConfig_t* config,
    const void* stub, void** arguments) {
    open_scope(stub, config ? config->dynamicSmemBytes : 0);
    const auto result = call(config, stub, arguments);
    close_scope(result, [&] { return described(config); });
    return result;
}

}  // namespace launchcheck::hook
