#include "runtime/checks/faults.h"

#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include "rules/faults.h"
#include "runtime/log/log_reader.h"
#include "runtime/pending_launches.h"

namespace launchcheck {
namespace {

using namespace std::chrono_literals;

FaultFacts running_launches(const Check& check) {
    auto pending = pending_launches(check.reader.history());
    pending.finished.clear();
    return past_launches(pending, check.state, check.reader.history());
}

// A stream's last marker may be put off until its next launch. The driver may not answer while another thread waits in
// it.
bool driver_says_running(const State& state, const LogHistory& history) {
    std::packaged_task ask{[&] { return wait_until_idle(state, history, nullptr, 0ms).is_still_running; }};
    auto answer = ask.get_future();
    std::thread{std::move(ask)}.detach();
    return answer.wait_for(2s) == std::future_status::timeout || answer.get();
}

}  // namespace

void FaultCheck::surfaced(std::string_view call, CudaError error) {
    const std::scoped_lock lock{mutex_};
    if (reported_) return journal.add({*reported_});
    auto facts = past_launches(pending_launches(reader.history()), state, reader.history());
    facts.messenger = call;
    if (const std::scoped_lock printing{printed_mutex_}; error.code == error::assertion)
        facts.assert_printed = assert_printed_;
    const auto messenger = call.empty() ? Site{} : state.sites.site_of(capture_trace(), "");
    const auto findings = fault_findings(facts, error, messenger, reporter.locate());
    reported_ = findings.back();
    reported_->suspects.clear();  // A repeat is only counted.
    journal.add(findings);
}

bool FaultCheck::on(const event::Failure& failure) {
    if (is_fatal(failure.error)) surfaced(failure.name, failure.error);
    return is_fatal(failure.error);
}

void FaultCheck::on(const event::AssertPrinted& printed) {
    const std::scoped_lock lock{printed_mutex_};
    if (assert_printed_.empty()) assert_printed_ = trimmed(printed.line);
}

void FaultCheck::on(const event::Pausing& pausing) {
    if (const std::scoped_lock lock{mutex_}; reported_) return;
    if (pausing.fault) surfaced("", *pausing.fault);
    if (pausing.is_still_running) {
        journal.add_blind_spot(
            "kernels were still running when the program, a test or their context ended, so a fault in them may be "
            "missed");
    }
}

std::chrono::nanoseconds HangCheck::Steady::age_with(std::uint64_t latest, Time now) {
    if (latest != value) *this = {latest, now};
    return now - since;
}

void HangCheck::follow(const event::Attempt& attempt) {
    if (!settings.hang_timeout || !attempt.marker || !attempt.marker->slot) return;
    const std::scoped_lock lock{mutex_};
    slots_.insert(attempt.marker->slot);
}

std::uint64_t HangCheck::sum_of_markers() {
    const std::scoped_lock lock{mutex_};
    std::uint64_t sum = 0;
    for (const auto* slot : slots_) sum += *slot;
    return sum;
}

void HangCheck::note_time(Moment moment, Time now) {
    constexpr std::size_t most_times = 1 << 14;
    const auto totals = journal.counts().totals();
    const auto launches = totals.launches + totals.graph_replays;
    // A launch is counted before the driver takes it, and gets its moment afterwards.
    if (std::exchange(launches_, launches) != launches || now - host_.since < 1s) times_[moment] = now;
    if (times_.size() > most_times) times_.erase(times_.begin());
}

Finding HangCheck::described(const FaultFacts& facts, std::optional<std::chrono::seconds> timeout) const {
    const auto now = std::chrono::steady_clock::now();
    const auto age_of = [&](const PastLaunch& launch) {
        const auto next = times_.upper_bound(launch.moment);
        return std::chrono::round<std::chrono::seconds>(next == times_.end() ? 0s : now - next->second);
    };
    return hang_finding(facts, timeout, age_of, reporter.locate());
}

void HangCheck::look_for_stall(Time now) {
    const auto [calls_open, returns, polls] = state.activity.reading();
    const bool is_waiting = std::exchange(polls_, polls) != polls || calls_open > 0;
    if (host_.age_with(launches_ + returns, now) < 1s) {
        stall_.reset();
        return on(event::StallEnded{});
    }
    if (!is_waiting) return;
    if (!stall_ || state.is_marking) stall_ = running_launches(*this);
    if (stall_->unfinished.empty()) return on(event::StallEnded{});
    const auto finding = described(*stall_, std::nullopt);
    const std::scoped_lock lock{mutex_};
    state.activity.set_stalled(true);
    if (state.activity.reading().returns == returns) journal.set_last_words(finding);
}

void HangCheck::look_for_hang(Time now) {
    if (markers_.age_with(sum_of_markers(), now) < *settings.hang_timeout) return;
    // An idle GPU has not advanced either. So the time also starts again with the first launch after a rest.
    const auto facts = running_launches(*this);
    if (facts.unfinished.empty() || !driver_says_running(state, reader.history())) {
        markers_.since = now;
        return;
    }
    const auto began = times_.upper_bound(facts.unfinished.front().moment);
    if (began == times_.end() || now - began->second < *settings.hang_timeout || sum_of_markers() != markers_.value)
        return;
    on(event::StallEnded{});
    journal.add({described(facts, settings.hang_timeout)});
    stop();
}

void HangCheck::stop() {
    journal.finish({settings.faults == Faults::dump ? SIGABRT : SIGKILL, true});
    if (settings.faults == Faults::dump) request_core_dump();
    // A launcher ends all ranks when one dies, and the others are about to report too.
    std::this_thread::sleep_for(1s);
    kill(getpid(), SIGKILL);
    _exit(128 + SIGKILL);  // A container's first process cannot kill itself.
}

void HangCheck::on(const event::TimePassed& passed) {
    // Last words need a record.
    if (!settings.hang_timeout && settings.records.empty()) return;
    const auto now = std::chrono::steady_clock::now();
    note_time(passed.moment, now);
    look_for_stall(now);
    if (settings.hang_timeout) look_for_hang(now);
}

void HangCheck::on(const event::StallEnded& /*ended*/) {
    const std::scoped_lock lock{mutex_};
    if (!state.activity.is_stalled()) return;
    state.activity.set_stalled(false);
    journal.set_last_words(std::nullopt);
}

}  // namespace launchcheck
