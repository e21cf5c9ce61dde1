#include "watch/checks/dry_run_check.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <set>
#include <utility>

#include "driver/call_arguments.h"
#include "rules/catalogue.h"
#include "watch/checks/snapshots.h"

namespace launchcheck {
namespace {

// A host loop moves its pointer on, and a tail kernel is given where to start.
bool goes_on(const Arguments& next, const Arguments& last, Extent buffer) {
    const auto holds_buffer = [&](const Arguments::Word& word) { return buffer.holds(word.value); };
    if (std::ranges::none_of(next.words(), holds_buffer)) return false;
    const auto values_in = [&](const Arguments& arguments) {
        std::set<std::uint64_t> values;
        for (const auto& word : arguments.words()) {
            if (holds_buffer(word)) values.insert(word.value);
        }
        for (const auto [offset, size] : arguments.layout) {
            for (std::uint64_t at = offset; at + 4 <= std::min<std::uint64_t>(offset + size, arguments.bytes.size());
                 at += size == 8 ? 8 : 4) {
                std::uint64_t count = 0;
                std::memcpy(&count, &arguments.bytes[at],
                            std::min<std::size_t>(size == 8 ? 8 : 4, arguments.bytes.size() - at));
                if (count <= buffer.size) values.insert(count);
            }
        }
        return values;
    };
    return !std::ranges::includes(values_in(last), values_in(next));
}

}  // namespace

// What lies between two arguments depends on how they were passed.
bool DryRunCheck::Found::is_of(const std::string& its_symbol, const Launch& its_launch,
                               const Arguments& its_arguments) const {
    const auto is_same = [&](const Parameter& parameter) {
        return parameter.offset >= arguments.bytes.size() ||
               arguments.bytes.compare(parameter.offset, parameter.size, its_arguments.bytes, parameter.offset,
                                       parameter.size) == 0;
    };
    return launch.grid == its_launch.grid && launch.block == its_launch.block &&
           launch.granted_shared() == its_launch.granted_shared() && symbol == its_symbol &&
           arguments.bytes.size() == its_arguments.bytes.size() && std::ranges::all_of(arguments.layout, is_same);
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

void DryRunCheck::settle_waiting(StreamKey stream, const Arguments& next) {
    std::vector<Found> due;
    std::unique_lock lock{mutex_};
    for (auto entry = waiting_.begin(); entry != waiting_.end();) {
        auto& waiting = entry->second;
        const bool is_taken_up = goes_on(next, waiting.found.arguments, waiting.buffer);
        const bool is_over = entry->first == stream || is_taken_up || --waiting.patience == 0;
        if (is_over && !is_taken_up) due.push_back(std::move(waiting.found));
        entry = is_over ? waiting_.erase(entry) : std::next(entry);
    }
    count_waiting();
    lock.unlock();
    for (auto& found : due) deliver(std::move(found));
}

void DryRunCheck::on(const event::KernelAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    const auto& call = attempt.call;
    const auto* known = accepted.known;
    const bool is_node = call.launch.graph_node;
    if (!known || (known->is_settled && !attempt.is_sample && (is_node || !is_waiting_))) return;
    if (is_node && breaks_a_rule({call.launch, known->kernel, *known->device})) return;
    const auto record = accepted.record_in(state);
    if (!record) return;
    if (settings.dry_runs == DryRuns::off) {
        record->is_settled = true;
        return;
    }
    const auto arguments = arguments_of(call, known->kernel);
    const auto stream = state.key_of(call.stream);
    if (is_waiting_) settle_waiting(stream, arguments);
    auto outcome = dry_run_if_due(*this, *record, call.launch, *known, arguments);
    if (!outcome || outcome->findings.empty()) return;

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
