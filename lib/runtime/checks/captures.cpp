#include "runtime/checks/captures.h"

#include <algorithm>
#include <vector>

namespace launchcheck {

namespace {

std::vector<Capture> broken_captures(const State& state) {
    if (!state.captures.any()) return {};
    return state.captures.with_status(CU_STREAM_CAPTURE_STATUS_INVALIDATED, *state.gpus.driver());
}

bool ends_broken(const event::CaptureEndFailed& failed) {
    return failed.capture && failed.error.code == error::capture_invalidated;
}

}  // namespace

void CaptureCheck::report_broken(const Capture& capture, const event::Failure& failure) {
    constexpr std::size_t most_remembered = 1024;
    {
        const std::scoped_lock lock{mutex_};
        if (!reported_.insert(capture.born).second) return;
        if (reported_.size() > most_remembered) reported_.erase(reported_.begin());
    }
    const auto& locate = reporter.locate();
    if (!capture.first_bad && failure.error.code != error::capture_invalidated) {
        reporter.report({capture_broken_by(failure.name, failure.error, capture.began_at, locate)});
        return;
    }
    const auto [name, trace] = capture.first_bad.value_or(PastCall{failure.name});
    reporter.report({capture_broken_between(capture.last_good, name, capture.began_at, locate)}, {}, trace);
}

void CaptureCheck::on(const event::Failure& failure) {
    if (is_fatal(failure.error) || failure.error.code == error::deinitialized) return;
    for (const auto& capture : broken_captures(state)) report_broken(capture, failure);
}

void CaptureCheck::on(const event::CaptureEndFailed& failed) {
    if (ends_broken(failed)) return report_broken(*failed.capture, failed);
    on(static_cast<const event::Failure&>(failed));
}

void CaptureCheck::on(const event::LaunchAccepted& accepted) const {
    const auto& call = accepted.attempt.call;
    if (!state.captures.any() || accepted.attempt.capture.id != 0) return;
    const auto driver = state.gpus.driver();
    const auto active = state.captures.with_status(CU_STREAM_CAPTURE_STATUS_ACTIVE, *driver);
    const auto mine = std::ranges::find_if(active, &Capture::is_mine);
    const auto& record = accepted.record;
    // A thread that has switched itself to the relaxed mode means to do something beside its capture.
    if (mine == active.end() || !record || RelaxedCapture{*driver}.was_relaxed()) return;
    reporter.report({capture_escape(to_text(state.key_of(call.stream)), mine->began_at, reporter.locate())},
                    {record->kernel.symbol, call.launch, &record->device});
}

bool CaptureErrors::on(const event::Failure& failure) const {
    return is_capture_error(failure.error) && !broken_captures(state).empty();
}

bool CaptureErrors::on(const event::CaptureEndFailed& failed) const {
    return ends_broken(failed) || on(static_cast<const event::Failure&>(failed));
}

}  // namespace launchcheck
