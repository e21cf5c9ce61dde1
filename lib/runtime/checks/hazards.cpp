#include "runtime/checks/hazards.h"

#include <algorithm>
#include <utility>

#include "model/symbol.h"
#include "runtime/checks/footprints.h"

namespace launchcheck {
namespace {

// The footprint's snapshot, for a launch that does the same in other buffers.
Snapshot snapshot_for(const Work& work, const State& state, const MemoryMap& memory) {
    auto snapshot = work.cached->snapshot;
    place_arguments(snapshot, work, state, memory);
    for (auto& array : snapshot.given.arrays) array.address = work.arguments.word_at(array.parameter).value_or(0);
    return snapshot;
}

bool may_write(const Work& node, Extent range, const MemoryMap& memory) {
    const auto buffers = stored_to(*node.record, node.arguments, memory);
    return !buffers || std::ranges::any_of(*buffers, [&](Extent each) { return each.overlaps(range); });
}

}  // namespace

// Only the first read of a short launch's bytes is judged.
bool Hazards::reads_undone(const Work& work) {
    for (const auto& read : work.accesses) {
        const auto launch = read.writes() ? std::nullopt : history_.accesses.take_undone(read.bytes);
        if (!launch || has_unseen_writer(state)) continue;
        auto findings = explain_undone(launch->cached->snapshot, *launch->cached->footprint.undone).findings;
        const auto name = read.by_kernel ? demangled(read.by_kernel->symbol) : "";
        add_site(
            findings.front(),
            format("{} reads the bytes that were left unwritten here.", read.by_kernel ? base_name(name) : "A copy"),
            reporter.locate()(work.trace, name));
        reporter.report(std::move(findings), {}, or_unknown(launch->trace));
        return true;
    }
    return false;
}

bool Hazards::reads_unwritten(const Work& work, const AccessRange& range, std::span<const Work> graph) {
    auto& searches = work.record->searches_left;
    if (range.access_kind == AccessKind::writes || searches <= 0) return false;
    const auto reach = reach_of(range, work.arguments);
    const auto left = history_.accesses.never_written(reach);
    const auto is_writer = [&](const Work& node) { return &node != &work && may_write(node, reach, history_.memory); };
    if (!left || std::ranges::any_of(graph, is_writer) || has_unseen_writer(state)) return false;
    --searches;
    const auto snapshot = snapshot_for(work, state, history_.memory);
    const CheckUnderWay under_way{journal.counts(), snapshot.kernel.symbol};
    auto findings = find_unwritten_read(snapshot, *left).findings;
    if (findings.empty() || !history_.order.is_followed(work.at.stream) ||
        races_.may_be_ordered_by_flags(work.at.moment, {&work.record->kernel}))
        return false;
    add_buffer_sites(findings.front(), *left, reporter.locate());
    reporter.report(std::move(findings), {}, or_unknown(work.trace));
    return true;
}

void Hazards::judge_reads(const Work& work, std::span<const Work> graph) {
    // Another node may do what the short launch left undone.
    if ((graph.size() < 2 && reads_undone(work)) || !work.cached) return;
    for (const auto& range : work.cached->footprint.ranges) {
        if (reads_unwritten(work, range, graph)) return;
    }
}

void Hazards::add_writes(const Work& work) {
    auto& accesses = history_.accesses;
    ShortLaunch launch{work.cached, work.trace};
    if (work.cached && work.cached->footprint.undone)
        launch.undone = ends_of(work.cached->footprint.undone->range, work.arguments, history_.memory);
    std::erase_if(launch.undone, [&](Extent end) { return !accesses.stays_undone(end, *work.cached); });
    const auto buffers = stored_to(*work.record, work.arguments, history_.memory);
    if (!buffers) accesses.may_write_anywhere(work.at);
    for (const auto buffer : buffers.value_or(std::vector<Extent>{})) accesses.may_write(buffer, work.at);
    if (!launch.undone.empty()) accesses.leave_undone(std::move(launch));
}

// Memory that CUDA does not know has no access: the driver has staged it by the time that the call returns.
void Hazards::on_transfer(const record::Transfer& transfer, Position at, bool is_staged) {
    if (!transfer.to) return history_.accesses.may_write_anywhere(at);
    const auto to = *transfer.to;
    Work work{at, transfer.trace};
    const auto add = [&](Extent bytes, AccessKind access_kind) {
        if (const auto buffer = history_.memory.bounds_of(bytes.base))
            work.accesses.push_back({.bytes = bytes,
                                     .reach = bytes,
                                     .buffer = *buffer,
                                     .access_kind = access_kind,
                                     .value = transfer.from ? *transfer.from - to.base : transfer.value,
                                     .at = at,
                                     .trace = transfer.trace,
                                     .kind = is_staged       ? StreamRace::staged_kind
                                             : transfer.from ? "copy"
                                                             : "memset"});
    };
    if (transfer.from) add({*transfer.from, to.size}, AccessKind::reads);
    add(to, AccessKind::writes);
    // Bytes that another stream may still be writing are not also reported as unwritten.
    if (!compare(work)) judge_reads(work);
    history_.accesses.write(to, at, transfer.trace);
}

void Hazards::on_free(const record::Freed& freed, Position at) {
    const auto allocation = history_.order.has_several() ? history_.memory.live_at(freed.range.base) : std::nullopt;
    if (!allocation) return;
    const Extent all{allocation->base, allocation->size};
    compare(
        {at, freed.trace, {{all, all, all, AccessKind::writes, at.moment, at, freed.trace, StreamRace::free_kind}}});
}

bool Hazards::compare(const Work& work) {
    const bool is_read = !work.record || has_footprints(*work.record);
    const bool has_raced = is_read ? races_.judge(work) : races_.judge_by_arguments(work);
    patched_.compare(work, has_raced);
    return has_raced;
}

bool Hazards::compare_launch(Work& work) {
    if (has_footprints(*work.record)) {
        work.cached = cached_footprint_for(*work.record, work.launch, work.arguments);
        set_accesses(work, history_.memory);
    }
    return compare(work);
}

void Hazards::on_launch(Work& work) {
    const auto& identity = work.record->identity();
    auto& accesses = history_.accesses;
    if (identity.may_use_flags) races_.add_flags(work.at, &work.record->kernel);
    work.cached.reset();
    work.accesses.clear();
    const bool has_several = history_.order.has_several();
    const bool has_raced = has_several && compare_launch(work);
    if (work.patched && !has_raced) patched_.note_unwritten(work);
    if (!identity.code->program) return accesses.may_write_anywhere(work.at);

    auto digest = work.digest;
    digest.add(accesses.version());
    digest.add(reinterpret_cast<std::uintptr_t>(work.at.stream.stream));
    if (settled_.has(digest) && work.known->policy.is_dry_run) return;
    settled_.add(digest);
    if (!has_several && has_footprints(*work.record)) {
        work.cached = cached_footprint_for(*work.record, work.launch, work.arguments);
        set_accesses(work, history_.memory);
    }
    if (!has_raced) judge_reads(work);
    add_writes(work);
}

void Hazards::on_unknown_work(Position at) {
    races_.add_flags(at, nullptr);
    history_.accesses.may_write_anywhere(at);
}

void Hazards::graph_changed(const void* executable, const Device& device) {
    auto& graph = graphs_[executable] = {};
    for (const auto& node : state.executables.kernels_of(executable)) {
        if (!node.enabled) continue;
        auto work = work_of(node, device);
        if (!work) return graph_ended(executable);
        work->cached = cached_footprint_for(*work->record, work->launch, work->arguments);
        graph.may_use_flags = graph.may_use_flags || work->record->identity().may_use_flags;
        graph.nodes.push_back(std::move(*work));
    }
}

bool Hazards::compare_node(Work& node, Position at, const Trace* trace) {
    node.at = at;
    node.trace = trace;
    set_accesses(node, history_.memory);
    if (!history_.order.has_several()) return false;
    if (!has_footprints(*node.record)) races_.judge_by_arguments(node, true);
    return node.cached && compare(node);
}

void Hazards::compare_replay(const void* executable, Position at, const Trace* trace) {
    const auto graph = graphs_.find(executable);
    if (graph == graphs_.end()) return;
    for (auto& node : graph->second.nodes) compare_node(node, at, trace);
}

// After its first replay, a graph has written all that it can read.
void Hazards::on_replay(const void* executable, Position at, const Trace* trace, bool has_copies) {
    const auto found = graphs_.find(executable);
    if (found == graphs_.end()) return on_unknown_work(at);
    auto& [nodes, may_use_flags, has_run] = found->second;
    if (may_use_flags) races_.add_flags(at, nullptr);
    if (!std::exchange(has_run, true)) {
        for (auto& node : nodes) {
            if (!compare_node(node, at, trace) && !has_copies) judge_reads(node, nodes);
        }
    } else if (history_.order.has_several()) {
        compare_replay(executable, at, trace);
    }
    history_.accesses.may_write_anywhere(at);
}

}  // namespace launchcheck
