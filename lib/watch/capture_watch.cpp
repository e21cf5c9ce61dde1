#include "watch/capture_watch.h"

#include <algorithm>
#include <utility>

#include "driver/queries.h"
#include "model/symbol.h"
#include "rules/graphs.h"

namespace launchcheck {
namespace {

bool is_mine(const CaptureWatch::Capture& capture) { return capture.thread == std::this_thread::get_id(); }

}  // namespace

void CaptureWatch::began(std::string_view call, CUstream stream, bool into_own_graph) {
    const auto* here = reporter_.tracer().here();
    const auto id = capture_state(*inventory_.driver(), stream).id;
    const std::scoped_lock lock{mutex_};
    open_.push_back({stream, std::this_thread::get_id(), id, into_own_graph, here, {call, here}});
    count_ = open_.size();
}

std::optional<CaptureWatch::Capture> CaptureWatch::forget(CUstream stream) {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find_if(open_, [&](const Capture& each) {
        return each.stream == stream && (is_created_stream(stream) || is_mine(each));
    });
    if (found == open_.end()) return std::nullopt;
    const auto capture = *found;
    open_.erase(found);
    count_ = open_.size();
    return capture;
}

void CaptureWatch::context_ended(const void* context) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(open_, [&](const Capture& each) {
        return inventory_.streams().context_of(inventory_.key_of(each.stream)) == context;
    });
    count_ = open_.size();
}

std::optional<CUstreamCaptureStatus> CaptureWatch::status_of(const Capture& capture) {
    if (!is_created_stream(capture.stream) && !is_mine(capture)) return std::nullopt;
    return capture_state(*inventory_.driver(), capture.stream).status;
}

void CaptureWatch::report_broken(Capture& capture, std::string_view call, CudaError error) {
    if (std::exchange(capture.reported, true)) return;
    const auto& locate = reporter_.locate();
    if (!capture.first_bad && error.code != error::capture_invalidated) {
        reporter_.report_here(capture_broken_by(call, error, capture.began_at, locate));
        return;
    }
    const auto [name, trace] = capture.first_bad.value_or(PastCall{call});
    reporter_.report({capture_broken_between(capture.last_good, name, capture.began_at, locate)},
                     trace ? *trace : capture_trace());
}

bool CaptureWatch::end_failed(std::string_view call, Capture capture, CudaError error) {
    if (error.code == error::capture_invalidated) report_broken(capture, call, error);
    return capture.reported;
}

bool CaptureWatch::call_failed(std::string_view call, CudaError error) {
    const std::scoped_lock lock{mutex_};
    bool broken = false;
    for (auto& capture : open_) {
        if (status_of(capture) != CU_STREAM_CAPTURE_STATUS_INVALIDATED) continue;
        report_broken(capture, call, error);
        broken = true;
    }
    return broken && is_capture_error(error);
}

void CaptureWatch::call_succeeded(std::string_view call) {
    const std::scoped_lock lock{mutex_};
    for (auto& capture : open_) {
        if (!is_mine(capture) || capture.reported || capture.first_bad) continue;
        const PastCall here{call, reporter_.tracer().here(call.data())};
        if (status_of(capture) == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
            capture.first_bad = here;
        } else {
            capture.last_good = here;
        }
    }
}

void CaptureWatch::launched_outside(const LaunchCall& call, const std::string& symbol) {
    std::unique_lock lock{mutex_};
    const auto found = std::ranges::find_if(open_, [&](const Capture& each) {
        return is_mine(each) && status_of(each) == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    });
    if (found == open_.end()) return;
    const auto* began_at = found->began_at;
    lock.unlock();
    // A thread that has switched itself to the relaxed mode means to do something beside its capture.
    if (RelaxedCapture{*inventory_.driver()}.was_relaxed()) return;
    auto finding = capture_escape(to_text(inventory_.key_of(call.stream)), began_at, reporter_.locate());
    finding.kernel = demangled(symbol);
    finding.launch = call.launch;
    if (const auto* device = inventory_.current_device()) finding.device = to_text(*device);
    reporter_.report_here(finding);
}

bool CaptureWatch::is_into_own_graph(std::uint64_t id) const {
    const std::scoped_lock lock{mutex_};
    return std::ranges::any_of(open_, [&](const Capture& each) { return each.id == id && each.into_own_graph; });
}

}  // namespace launchcheck
