#pragma once

#include <driver_types.h>
#include <vector_types.h>

#include <utility>

#include "intercept/call_hooks.h"
#include "intercept/this_process.h"

namespace launchcheck {

// What both runtime layers do. They only open a scope, in which the driver layer counts and judges. A runtime older
// than 13 refuses a bad grid or block by itself, and only then is it for them to report.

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
    if (scope.depth++ == 0) [[likely]]
        scope = {.depth = 1, .stub = stub, .shared = shared};
}

[[gnu::cold, gnu::noinline]] inline void report_scope(cudaError_t result, const std::pair<Launch, CUstream>& call) {
    const auto& scope = this_thread.scope;
    // With eager loading, a first launch fetches all kernels, and nothing tells which is this one.
    if (scope.fetches == 1) update([&](State& state) { state.kernels.stub_resolved(scope.stub, scope.fetched); });
    if (result == cudaSuccess || scope.reached_driver) return;
    count(&Totals::launches);
    event::Attempt attempt{"a launch", {nullptr, call.first, call.second}};
    emit(event::LaunchRefused{{attempt.name, {result, true}}, attempt, scope.stub});
}

// `describe` gives the launch and its stream. It is not called for a good launch of a kernel that was fetched before.
template <class Describe>
[[gnu::always_inline]] inline void close_scope(cudaError_t result, const Describe& describe) {
    auto& scope = this_thread.scope;
    // CUPTI may have been subscribed to in the middle of a call.
    if (scope.depth == 0 || --scope.depth > 0) [[unlikely]]
        return;
    scope.shared = 0;
    if (result != cudaSuccess || scope.fetches == 1) [[unlikely]]
        report_scope(result, describe());
}

}  // namespace launchcheck

namespace launchcheck::hook {

// The layer for a shared runtime.

// The runtime keeps it as the thread's last error.
[[gnu::cold]] inline void left_error(std::string_view name, cudaError_t result) {
    update([&](State& state) { this_thread.last_error = {nullptr, result, {name, state.tracer.here()}}; });
}

[[gnu::always_inline]] inline cudaError_t launch_returned(const void* stub, cudaError_t result) {
    if (result == cudaSuccess) [[likely]] {
        this_thread.last_error.launched_since = stub;
    } else {
        left_error("launch, which never ran", result);
    }
    return result;
}

template <bool Cooperative>
[[gnu::always_inline]] inline cudaError_t runtime_launch(
    Call<cudaError_t, const void*, dim3, dim3, void**, std::size_t, cudaStream_t> call, const void* stub, dim3 grid,
    dim3 block, void** arguments, std::size_t shared, cudaStream_t stream) {
    open_scope(stub, shared);
    const auto result = call(stub, grid, block, arguments, shared, stream);
    close_scope(
        result, [&]() __attribute__((always_inline)) { return described(grid, block, shared, Cooperative, stream); });
    return launch_returned(stub, result);
}

[[gnu::always_inline]] inline cudaError_t runtime_launch_ex(
    Call<cudaError_t, const cudaLaunchConfig_t*, const void*, void**> call, const cudaLaunchConfig_t* config,
    const void* stub, void** arguments) {
    open_scope(stub, config ? config->dynamicSmemBytes : 0);
    const auto result = call(config, stub, arguments);
    close_scope(result, [&] { return described(config); });
    return launch_returned(stub, result);
}

[[gnu::cold]] inline void error_read(cudaError_t result) {
    const auto& last = this_thread.last_error;
    if (last.launched_since || last.code == result) emit(event::LastErrorRead{last, {result, true}});
}

[[gnu::always_inline]] inline void last_error_read(cudaError_t result, bool clears) {
    if (result != cudaSuccess) error_read(result);
    auto& last = this_thread.last_error;
    last.launched_since = nullptr;
    if (clears) last.code = 0;
}

template <bool Clears>
[[gnu::always_inline]] inline cudaError_t read_last_error(Call<cudaError_t> call) {
    const auto result = call();
    last_error_read(result, Clears);
    return result;
}

// With `is_noted`, a failure gets a finding here, since the driver layer has not seen it.
inline void call_returned(std::string_view name, cudaError_t result, bool is_noted) {
    if (result == cudaSuccess || result == cudaErrorNotReady || result == cudaErrorCudartUnloading) return;
    left_error(name, result);
    if (!is_noted) return;
    ++this_thread.driver_failures;  // The other runtime layer may see the same call.
    emit(event::CallFailed{{name, {result, true}}, {name, nullptr, true}});
}

// For any function with at most eight arguments, none of them a struct or a floating-point number. One that is noted
// gets a note here if the runtime refuses it by itself.
template <bool IsNoted>
cudaError_t runtime_call(Call<cudaError_t, Word, Word, Word, Word, Word, Word, Word, Word> call, Word a, Word b, Word c,
                         Word d, Word e, Word f, Word g, Word h) {
    const auto failures = this_thread.driver_failures;
    const auto result = call(a, b, c, d, e, f, g, h);
    call_returned(call.name, result, IsNoted && this_thread.driver_failures == failures);
    return result;
}

}  // namespace launchcheck::hook
