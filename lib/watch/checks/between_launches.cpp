#include "watch/checks/between_launches.h"

#include <bit>

#include "driver/call_arguments.h"
#include "watch/checks/conduct.h"

namespace launchcheck {

// What costs more is done for a site's first visits, and then ever more rarely.
bool BetweenLaunches::is_due(const Trace* site) {
    constexpr std::uint64_t first_visits = 8;
    const std::scoped_lock lock{mutex_};
    const auto visits = ++visits_[site];
    return visits <= first_visits || std::has_single_bit(visits) || settings.dry_runs == DryRuns::all;
}

void BetweenLaunches::watch_next_launches() {
    constexpr int launches = 32;
    if (launches_to_watch_.exchange(launches) == 0) ++detours;
}

bool BetweenLaunches::takes_watched_launch() {
    auto left = launches_to_watch_.load();
    while (left > 0 && !launches_to_watch_.compare_exchange_weak(left, left - 1)) {
    }
    if (left == 1) --detours;
    return left > 0;
}

// Bytes that another stream may still be writing are not also reported as unwritten.
void BetweenLaunches::judge(const Work& work, bool is_site_due) {
    if (!races_.judge(work, is_site_due)) reads_.judge(work);
}

void BetweenLaunches::judge_kernel(Work work, bool is_site_due) {
    for (const auto& stretch : work.precedent->footprint.stretches) {
        for (auto& touch : ends_of(stretch, work.record->kernel.symbol, work.arguments, state.memory)) {
            touch.at = work.at;
            touch.trace = work.trace;
            work.touches.push_back(std::move(touch));
        }
    }
    judge(work, is_site_due);
}

void BetweenLaunches::on(const event::Transferred& transfer) {
    if (transfer.touches.empty()) return;
    const Work work{transfer.touches.front().at, transfer.touches.front().trace, transfer.touches};
    if (transfer.is_calm) return reads_.judge(work);
    const bool is_site_due = state.order.has_several() && is_due(work.trace);
    judge(work, is_site_due);
    if (is_site_due && !transfer.may_tell_host) watch_next_launches();
}

void BetweenLaunches::on(const event::KernelAccepted& accepted) {
    const bool is_watched = takes_watched_launch() || settings.dry_runs == DryRuns::all;
    if (!accepted.at || !accepted.known) return;
    // Such a repeat would take the quick path, but for an option like --stats.
    if (!is_watched && accepted.known->is_settled && !accepted.sighting) return;
    const auto record = accepted.record_in(state);
    if (!record) return;
    const bool is_among_first = record->launches_to_compare > 0 && record->launches_to_compare-- > 0;
    if (!is_watched && !is_among_first) return;
    const auto& call = accepted.attempt.call;
    Work work{.at = *accepted.at,
              .handle = call.handle,
              .record = record,
              .launch = call.launch,
              .arguments = arguments_of(call, accepted.known->kernel)};
    if (!has_footprints(*this, *record)) return races_.judge_by_arguments(work);
    work.precedent = precedent_for(*record, work.launch, work.arguments);
    if (!work.precedent) return;
    work.trace = state.tracer.here(call.handle);
    const bool is_site_due = state.order.has_several() && is_due(work.trace);
    judge_kernel(std::move(work), is_site_due);
    if (is_site_due) watch_next_launches();
}

void BetweenLaunches::on(const event::ReplayAccepted& accepted) {
    const auto* handle = accepted.attempt.call.handle;
    const bool is_watched = takes_watched_launch();
    if (!accepted.at || (!is_watched && !accepted.is_changed) || state.executables.other_nodes_of(handle).signal)
        return;
    const auto* trace = state.tracer.here(handle);
    const auto* device = is_due(trace) ? state.machine.current_device() : nullptr;
    if (!device) return;
    auto graph = state.executables.kernels_of(handle);
    std::erase_if(graph, [](const GraphKernel& each) { return !each.enabled; });
    for (const auto& node : graph) {
        Work work{.at = *accepted.at,
                  .trace = trace,
                  .handle = handle,
                  .record = node.origin.kernel->on(*device),
                  .launch = node.launch,
                  .arguments = node.arguments,
                  .node = node.node,
                  .graph = graph};
        work.precedent = precedent_for(*work.record, work.launch, work.arguments);
        if (work.precedent) {
            judge_kernel(std::move(work), true);
        } else if (is_watched && !has_footprints(*this, *work.record)) {
            races_.judge_by_arguments(work);
        }
    }
}

}  // namespace launchcheck
