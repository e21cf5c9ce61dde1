#include "watch/checks/earlier_work.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "process/modules.h"
#include "watch/checks/conduct.h"

namespace launchcheck {
namespace {

// The work itself is in the log already. Another thread's launch that is just the same may stand in for it.
bool is_the_work(const LoggedLaunch& launch, const Work& work) {
    if (launch.handle != work.handle || launch.stream != work.at.stream) return false;
    const Arguments kept{work.arguments.layout, launch.arguments};
    return work.node || kept.has_same_values(work.arguments.bytes.substr(0, kept.bytes.size()));
}

// Too many pieces count as none.
void take_out(std::vector<Extent>& ranges, Extent written) {
    constexpr std::size_t most_pieces = 64;
    std::vector<Extent> rest;
    for (const auto range : ranges) {
        if (range.base < written.base) rest.push_back({range.base, std::min(range.end(), written.base) - range.base});
        const auto after = std::max(range.base, written.end());
        if (after < range.end()) rest.push_back({after, range.end() - after});
    }
    ranges = rest.size() > most_pieces ? std::vector<Extent>{} : std::move(rest);
}

// A dry run's word spares a study of the kernel's pointers.
bool may_write(const Step& step, KernelRecord& record, const Launch& launch, const Arguments& arguments, Extent range) {
    if (const auto precedent = precedent_for(record, launch, arguments)) {
        for (const auto& stretch : precedent->footprint.stretches) {
            if (stretch.deed != Deed::reads && reach_of(stretch, arguments).overlaps(range)) return true;
        }
    }
    const auto buffers = stored_to(step, record, arguments);
    return !buffers || std::ranges::any_of(*buffers, [&](Extent each) { return each.overlaps(range); });
}

bool graph_may_write(const Step& step, const Work& work, Extent range) {
    return work.node && (step.state.executables.other_nodes_of(work.handle).write ||
                         std::ranges::any_of(work.graph, [&](const GraphKernel& each) {
                             return each.node != work.node &&
                                    may_write(step, *each.origin.kernel->on(work.record->device), each.launch,
                                              each.arguments, range);
                         }));
}

bool launches_may_write(const Step& step, const Work& work, const Allocation& buffer, Extent range,
                        const Writers& writers) {
    const auto& state = step.state;
    int patience = 128;
    bool writes = false;
    bool has_met_work = false;
    const bool is_complete = state.logs.newest_first([&](const LoggedLaunch& launch) {
        if (writes || launch.moment < buffer.born) return false;
        if ((is_the_work(launch, work) && !std::exchange(has_met_work, true)) ||
            (writers.passes_over && writers.passes_over(launch)) ||
            (writers.only_ordered && !state.order.is_before({launch.stream, launch.moment}, work.at.stream)))
            return true;
        const auto record = --patience < 0 ? nullptr : record_of(state, launch);
        writes = !record || !launch.kernel->parameters ||
                 may_write(step, *record, launch.launch, {*launch.kernel->parameters, launch.arguments}, range);
        return !writes;
    });
    return writes || !is_complete;
}

// These write to buffers through calls of their own into the driver, or let a network card do so.
bool has_unseen_writer() {
    return std::ranges::any_of(
        std::array{"libnvoptix.so", "libnvcuvid.so", "libnvidia-opticalflow.so", "libibverbs.so"},
        [](const char* name) { return module_named(name).has_value(); });
}

}  // namespace

std::optional<NeverWritten> never_written(const Step& step, const Work& work, Extent range, const Writers& writers) {
    const auto& state = step.state;
    const auto buffer = state.memory.private_at(range.base);
    if (!buffer || !buffer->holds(range.end() - 1) || state.has_unseen_work) return std::nullopt;
    NeverWritten found{{{range}}, *buffer};
    state.transfers.newest_first([&](const Touch& touch) {
        if (touch.at.moment < buffer->born) return false;
        if (touch.deed == Deed::reads || !touch.bytes.overlaps(range) ||
            (writers.only_ordered && !state.order.is_before(touch.at, work.at.stream)))
            return true;
        take_out(found.ranges, touch.bytes);
        if (touch.bytes.base == buffer->base && !found.filled) {
            found.filled = touch.bytes.size;
            found.filled_at = touch.trace;
        }
        return !found.ranges.empty();
    });
    if (found.ranges.empty() || state.transfers.complete_since() >= buffer->born ||
        launches_may_write(step, work, *buffer, range, writers) || graph_may_write(step, work, range) ||
        has_unseen_writer())
        return std::nullopt;
    return found;
}

bool may_be_ordered_by_flags(const Step& step, Moment since, const LoadedKernel* accused) {
    const auto& state = step.state;
    const auto graph_has_flags = [&](const void* executable) {
        const auto* device = state.machine.current_device();
        return !device || state.executables.other_nodes_of(executable).signal ||
               std::ranges::any_of(state.executables.kernels_of(executable), [&](const GraphKernel& each) {
                   return may_use_flags(step, *each.origin.kernel->on(*device));
               });
    };
    std::map<const void*, bool> by_handle;
    const auto has_flags = [&](const LoggedLaunch& launch) {
        const auto [entry, is_new] = by_handle.try_emplace(launch.handle);
        if (!is_new) return entry->second;
        if (!launch.kernel) return entry->second = graph_has_flags(launch.handle);
        const auto record = record_of(state, launch);
        return entry->second = !record || (&record->kernel != accused && may_use_flags(step, *record));
    };
    bool is_found = false;
    Moment oldest = 0;
    const bool is_complete = state.logs.newest_first([&](const LoggedLaunch& launch) {
        oldest = launch.moment;
        is_found = is_found || (has_flags(launch) &&
                                (launch.moment >= since || !state.streams.is_finished(launch.stream, launch.moment)));
        return !is_found;
    });
    return is_found || (!is_complete && oldest >= since);
}

}  // namespace launchcheck
