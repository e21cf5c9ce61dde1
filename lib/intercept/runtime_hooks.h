#pragma once

// The door for a shared runtime.

#include "intercept/call_hooks.h"
#include "intercept/runtime_scope.h"

namespace launchcheck::hook {

// The runtime keeps it as the thread's last error.
[[gnu::cold]] inline void left_error(std::string_view name, cudaError_t result) {
    emit(event::ErrorLeft{{name, {result, true}}, this_thread.last_error});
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

inline void last_error_read(cudaError_t result, bool clears) {
    auto& last = this_thread.last_error;
    if (result != cudaSuccess && (last.launched_since || last.code == result))
        emit(event::LastErrorRead{last, {result, true}});
    last.launched_since = nullptr;
    if (clears) last.code = 0;
}

template <bool Clears>
cudaError_t read_last_error(Call<cudaError_t> call) {
    const auto result = call();
    last_error_read(result, Clears);
    return result;
}

// With `is_noted`, a failure gets a finding here, since the driver door has not seen it.
inline void call_returned(std::string_view name, cudaError_t result, bool is_noted) {
    if (result == cudaSuccess || result == cudaErrorNotReady || result == cudaErrorCudartUnloading) return;
    left_error(name, result);
    if (!is_noted) return;
    ++this_thread.driver_failures;  // The other runtime door may see the same call.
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
