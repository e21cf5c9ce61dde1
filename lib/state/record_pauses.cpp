// Waits for the work that still runs, after which a fault in it would be lost or laid on the next test.

#include <chrono>
#include <set>
#include <thread>
#include <utility>

#include "state/recording.h"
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

void record(State& state, event::Pausing& pausing) {
    using namespace std::chrono_literals;
    if (state.captures.any()) return;
    std::set<StreamKey> busy;
    for (const auto& entry : standing_of(state.logs.contents(), state.streams).unfinished) {
        if (!pausing.context || state.streams.context_of(entry.stream) == pausing.context) busy.insert(entry.stream);
    }
    const auto deadline = std::chrono::steady_clock::now() + 1s;
    while (!busy.empty() && std::chrono::steady_clock::now() < deadline) {
        const auto began = state.clock.tick();
        for (const auto stream : std::exchange(busy, {})) {
            const CudaError result{query_stream(state, stream)};
            if (is_fatal(result)) {
                pausing.fault = result;
                return;
            }
            if (result.code == error::not_ready) busy.insert(stream);
            if (result.code == CUDA_SUCCESS && !state.streams.gone(stream.stream))
                state.streams.finished(stream, began);
        }
        if (!busy.empty()) std::this_thread::sleep_for(1ms);
    }
    pausing.is_still_running = !busy.empty();
}

void record(State& state, event::WorkEnding& ending) { record(state, static_cast<event::Pausing&>(ending)); }

}  // namespace launchcheck
