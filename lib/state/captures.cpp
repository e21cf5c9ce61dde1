#include "state/captures.h"

#include <algorithm>

#include "driver/queries.h"

namespace launchcheck {
namespace {

// A default stream's handle means another stream to each thread.
bool can_name(const Capture& capture) { return is_created_stream(capture.stream) || capture.is_mine(); }

}  // namespace

void Captures::began(const Capture& capture) {
    const std::scoped_lock lock{mutex_};
    open_.push_back(capture);
    count_ = open_.size();
}

void Captures::call_succeeded(std::string_view call, const Driver& driver, Tracer& tracer) {
    const std::scoped_lock lock{mutex_};
    for (auto& capture : open_) {
        if (!capture.is_mine() || capture.first_bad) continue;
        const PastCall here{call, tracer.here(call.data())};
        if (capture_state(driver, capture.stream).status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
            capture.first_bad = here;
        } else {
            capture.last_good = here;
        }
    }
}

std::optional<Capture> Captures::forget(CUstream stream) {
    const std::scoped_lock lock{mutex_};
    const auto found =
        std::ranges::find_if(open_, [&](const Capture& each) { return each.stream == stream && can_name(each); });
    if (found == open_.end()) return std::nullopt;
    const auto capture = *found;
    open_.erase(found);
    count_ = open_.size();
    return capture;
}

void Captures::forget_if(const std::function<bool(const Capture&)>& ends) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(open_, ends);
    count_ = open_.size();
}

// The lock keeps each stream from being destroyed while the driver is asked about it.
std::vector<Capture> Captures::with_status(CUstreamCaptureStatus status, const Driver& driver) const {
    const std::scoped_lock lock{mutex_};
    std::vector<Capture> found;
    for (const auto& capture : open_) {
        if (can_name(capture) && capture_state(driver, capture.stream).status == status) found.push_back(capture);
    }
    return found;
}

bool Captures::is_into_own_graph(std::uint64_t id) const {
    const std::scoped_lock lock{mutex_};
    return std::ranges::any_of(open_, [&](const Capture& each) { return each.id == id && each.into_own_graph; });
}

}  // namespace launchcheck
