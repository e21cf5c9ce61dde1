#include "watch/checks/dry_run_check.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "driver/call_arguments.h"
#include "rules/catalogue.h"
#include "watch/checks/going_on.h"
#include "watch/checks/snapshots.h"

namespace launchcheck {

bool DryRunCheck::Found::is_of(const std::string& its_symbol, const Launch& its_launch,
                               const Arguments& its_arguments) const {
    return launch.grid == its_launch.grid && launch.block == its_launch.block &&
           launch.granted_shared() == its_launch.granted_shared() && symbol == its_symbol &&
           arguments.has_same_values(its_arguments.bytes);
}

void DryRunCheck::deliver(Found found) {
    constexpr std::size_t most_unrun = 1024;
    if (found.findings.empty()) return;
    if (found.has_run) {
        reporter.report(found.findings, {}, &found.trace);
        return;
    }
    const std::scoped_lock lock{mutex_};
    unrun_.push_back(std::move(found));
    if (unrun_.size() > most_unrun) unrun_.pop_front();
}

// Under the lock.
void DryRunCheck::count_waiting() {
    const bool is_waiting = !waiting_.empty();
    if (is_waiting_.exchange(is_waiting) != is_waiting) detours += is_waiting ? 1 : -1;
}

void DryRunCheck::settle_waiting(StreamKey stream, const GivenLaunch& next) {
    std::vector<Found> due;
    std::unique_lock lock{mutex_};
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
        auto& waiting = entry->second;
        const auto& last = waiting.found;
        const bool is_taken_up = goes_on(next, {last.symbol, last.launch, last.arguments}, waiting.buffer);
        const bool is_over = entry->first == stream || is_taken_up || --waiting.patience == 0;
        if (is_over && !is_taken_up) due.push_back(std::move(waiting.found));
        entry = is_over ? waiting_.erase(entry) : std::next(entry);
    }
    count_waiting();
    lock.unlock();
    for (auto& found : due) deliver(std::move(found));
}

void DryRunCheck::on(event::KernelAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    const auto& call = attempt.call;
    const auto* known = accepted.known;
    const bool is_node = call.launch.graph_node;
    if (!known) return;
    const bool is_unseen = accepted.sighting || is_node || attempt.capture.id != 0;
    if (known->is_settled && !(known->is_dry_run && is_unseen) && (is_node || !is_waiting_)) return;
    if (is_node && breaks_a_rule({call.launch, known->kernel, *known->device})) return;
    const auto record = accepted.record_in(state);
    if (!record) return;
    const bool may_be_new = known->is_dry_run && (!record->is_settled || is_unseen);
    const auto arguments = arguments_of(call, known->kernel);
    const auto stream = state.key_of(call.stream);
    if (is_waiting_) settle_waiting(stream, {record->kernel.symbol, call.launch, arguments});
    auto outcome = may_be_new ? dry_run_if_due(*this, *record, accepted, arguments) : std::nullopt;
    if (!outcome || outcome->findings.empty()) return;
    accepted.for_twin = std::move(outcome->for_twin);
    // A graph that the program supplies for a capture may be the body of a condition, whose replays we cannot see.
    const bool awaits_replay =
        is_node || (attempt.capture.id != 0 && state.captures.is_into_own_graph(attempt.capture.id));
    Found found{
        std::move(outcome->findings), capture_trace(), record->kernel.symbol, call.launch, arguments, !awaits_replay};
    if (outcome->left_undone) {
        const auto too_small = std::ranges::find(found.findings, rule::grid_too_small.id, &Finding::rule);
        Waiting waiting{found, *outcome->left_undone};
        waiting.found.findings = {*too_small};
        found.findings.erase(too_small);
        const std::scoped_lock lock{mutex_};
        waiting_.insert_or_assign(stream, std::move(waiting));
        count_waiting();
    }
    deliver(std::move(found));
}

void DryRunCheck::on(const event::ReplayAccepted& accepted) {
    if (!accepted.is_changed) return;
    const auto runs_now = [&](const Found& found) {
        return state.executables.runs(accepted.attempt.call.handle, [&](const GraphKernel& node) {
            return found.is_of(node.origin.kernel->symbol, node.launch, node.arguments);
        });
    };
    std::vector<Found> due;
    std::unique_lock lock{mutex_};
    for (auto& [stream, waiting] : waiting_) waiting.found.has_run = waiting.found.has_run || runs_now(waiting.found);
    for (auto found = unrun_.begin(); found != unrun_.end();) {
        const bool runs = runs_now(*found);
        if (runs) due.push_back(std::move(*found));
        found = runs ? unrun_.erase(found) : std::next(found);
    }
    lock.unlock();
    for (const auto& found : due) reporter.report(found.findings, {}, &found.trace);
}

void DryRunCheck::on(const event::Pausing& /*pausing*/) {
    std::unique_lock lock{mutex_};
    auto due = std::exchange(waiting_, {});
    count_waiting();
    lock.unlock();
    for (auto& [stream, waiting] : due) deliver(std::move(waiting.found));
}

}  // namespace launchcheck
