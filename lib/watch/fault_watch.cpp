#include "watch/fault_watch.h"

#include <chrono>
#include <set>
#include <thread>
#include <utility>

#include "driver/queries.h"
#include "rules/faults.h"
#include "watch/past_launches.h"

namespace launchcheck {

void FaultWatch::surfaced(std::string_view call, CudaError error) {
    const std::scoped_lock lock{mutex_};
    if (reported_) return reporter_.journal().add({*reported_});
    inventory_.note_current_context();
    auto facts = past_launches(standing_of(logs_.contents(), inventory_.streams()), inventory_);
    facts.messenger = call;
    const auto messenger = call.empty() ? Site{} : reporter_.sites().site_of(capture_trace(), "");
    const auto findings = fault_findings(facts, error, messenger, reporter_.locate());
    reported_ = findings.back();
    reported_->suspects.clear();  // A repeat is only counted.
    reporter_.journal().add(findings);
}

CUresult FaultWatch::query(StreamKey stream) {
    const auto driver = inventory_.driver();
    if (stream.is_created() && !inventory_.streams().gone(stream.stream))
        return driver->stream_query(as_handle<CUstream>(stream.stream));
    // For a stream that is gone or another thread's, any call in its context returns a fault that has surfaced.
    auto* const context = as_handle<CUcontext>(inventory_.streams().context_of(stream));
    if (!context) return CUDA_SUCCESS;
    const LaunchContext current{*driver, {.context = context}};
    return driver->stream_query(stream == inventory_.key_of(CU_STREAM_PER_THREAD) ? CU_STREAM_PER_THREAD : nullptr);
}

void FaultWatch::look_for_fault(const void* context) {
    using namespace std::chrono_literals;
    if (const std::scoped_lock lock{mutex_}; reported_) return;
    std::set<StreamKey> busy;
    for (const auto& entry : standing_of(logs_.contents(), inventory_.streams()).unfinished) {
        if (!context || inventory_.streams().context_of(entry.stream) == context) busy.insert(entry.stream);
    }
    const auto deadline = std::chrono::steady_clock::now() + 1s;
    while (!busy.empty()) {
        const auto began = inventory_.clock().tick();
        for (const auto stream : std::exchange(busy, {})) {
            const CudaError result{query(stream)};
            if (is_fatal(result)) return surfaced("", result);
            if (result.code == error::not_ready) busy.insert(stream);
            if (result.code == CUDA_SUCCESS && !inventory_.streams().gone(stream.stream))
                inventory_.streams().finished(stream, began);
        }
        if (busy.empty()) return;
        if (std::chrono::steady_clock::now() > deadline) {
            return reporter_.journal().add_blind_spot(
                "kernels were still running when the program, a test or their context ended, so a fault in them may be "
                "missed");
        }
        std::this_thread::sleep_for(1ms);
    }
}

}  // namespace launchcheck
