#include "state/rest.h"

#include <set>
#include <thread>
#include <utility>

#include "driver/queries.h"
#include "state/standing.h"

namespace launchcheck {
namespace {

CUresult query_stream(const State& state, StreamKey stream) {
    const auto driver = state.machine.driver();
    if (stream.is_created() && !state.streams.gone(stream.stream))
        return driver->stream_query(as_handle<CUstream>(stream.stream));
    // For a stream that is gone or another thread's, any call in its context returns a fault that has surfaced.
    auto* const context = as_handle<CUcontext>(state.streams.context_of(stream));
    if (!context) return CUDA_SUCCESS;
    const LaunchContext current{*driver, {.context = context}};
    return driver->stream_query(stream == state.key_of(CU_STREAM_PER_THREAD) ? CU_STREAM_PER_THREAD : nullptr);
}

}  // namespace

Rest wait_for_rest(const State& state, const void* context, std::chrono::milliseconds patience) {
    using namespace std::chrono_literals;
    Rest rest;
    if (state.captures.any()) return rest;
    std::set<StreamKey> busy;
    for (const auto& entry : standing_of(state.logs.contents(), state.streams).unfinished) {
        if (!context || state.streams.context_of(entry.stream) == context) busy.insert(entry.stream);
    }
    for (const auto deadline = std::chrono::steady_clock::now() + patience;; std::this_thread::sleep_for(1ms)) {
        for (const auto stream : std::exchange(busy, {})) {
            const CudaError result{query_stream(state, stream)};
            if (is_fatal(result)) return {rest.finished, result};
            if (result.code == error::not_ready) busy.insert(stream);
            if (result.code == CUDA_SUCCESS && !state.streams.gone(stream.stream)) rest.finished.push_back(stream);
        }
        rest.is_still_running = !busy.empty();
        if (busy.empty() || std::chrono::steady_clock::now() >= deadline) return rest;
    }
}

}  // namespace launchcheck
