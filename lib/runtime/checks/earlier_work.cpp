#include "runtime/checks/earlier_work.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "instrument/bounds.h"
#include "instrument/instrument.h"
#include "model/input.h"
#include "process/modules.h"

namespace launchcheck {
namespace {

// A kernel may go by how a pointer is aligned, and by how far apart two pointers into one buffer are.
bool stands_for(const CachedFootprint& cached, const KernelRecord& record, const Launch& launch,
                const Arguments& arguments) {
    constexpr std::uint64_t widest_access = 16;
    const auto& old = cached.snapshot;
    if (shape_digest(nullptr, old.launch).value != shape_digest(nullptr, launch).value ||
        old.arguments.size() != arguments.bytes.size())
        return false;
    const Arguments before{{}, old.arguments};
    auto moved = old.arguments;
    for (const auto [offset, first] : cached.pointers) {
        const auto distance = *arguments.word_at(first) - *before.word_at(first);
        const auto pointer = *before.word_at(offset) + distance;
        if (distance % widest_access != 0 || pointer == 0) return false;
        std::memcpy(&moved[offset], &pointer, sizeof pointer);
    }
    return std::ranges::all_of(record.samples.steering, [&](Parameter field) {
        return field.offset >= moved.size() ||
               moved.compare(field.offset, field.size, arguments.bytes, field.offset, field.size) == 0;
    });
}

// Null while another thread is in the kernel's first launch, which alone can tell whose the kernel is.
const KernelIdentity* known_identity(const KernelRecord& record) { return record.of_architecture.identity.if_made(); }

bool may_use_flags(const KernelRecord& record) {
    return !known_identity(record) || known_identity(record)->may_use_flags;
}

const ptx::Plan* plan_of(KernelRecord& record) {
    const auto* identity = known_identity(record);
    if (!identity) return nullptr;
    const auto& plan =
        record.of_architecture.plan.get([&] { return ptx::plan_for(*identity->code, record.kernel.symbol); });
    return plan ? &*plan : nullptr;
}

// The buffers that a launch may store to, on any way through its code. Nothing, if it may store anywhere.
std::optional<std::vector<Extent>> stored_to(const Check& check, KernelRecord& record, const Arguments& arguments) {
    const auto* plan = plan_of(record);
    if (!plan) return std::nullopt;
    std::vector<std::uint64_t> values;
    for (const auto& origin : plan->origins) {
        const auto value = origin.variable ? std::optional<std::uint64_t>{0} : arguments.word_at(origin.offset);
        if (!value) return std::nullopt;
        values.push_back(*value);
    }
    return ptx::stored_to(*plan, values, [&](std::uint64_t address) { return check.state.memory.bounds_of(address); });
}

// The work itself is in the log already. Another thread's launch that is just the same may stand in for it.
bool is_the_work(const LoggedLaunch& launch, const Work& work) {
    if (launch.handle != work.handle || launch.stream != work.at.stream) return false;
    const Arguments kept{work.arguments.layout, launch.arguments};
    return work.node || kept.has_same_values(work.arguments.bytes.substr(0, kept.bytes.size()));
}

// Takes the written bytes out of the unwritten ranges. If that leaves too many pieces, all count as written.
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

// A cached footprint that writes the range settles the question without a plan of the kernel's stores.
bool may_write(const Check& check, KernelRecord& record, const Launch& launch, const Arguments& arguments,
               Extent range) {
    if (const auto cached = cached_footprint_for(record, launch, arguments)) {
        for (const auto& each : cached->footprint.ranges) {
            if (each.access_kind != AccessKind::reads && reach_of(each, arguments).overlaps(range)) return true;
        }
    }
    const auto buffers = stored_to(check, record, arguments);
    return !buffers || std::ranges::any_of(*buffers, [&](Extent each) { return each.overlaps(range); });
}

bool graph_may_write(const Check& check, const Work& work, Extent range) {
    return work.node && (check.state.executables.other_nodes_of(work.handle).write ||
                         std::ranges::any_of(work.graph, [&](const GraphKernel& each) {
                             return each.node != work.node &&
                                    may_write(check, *each.origin.kernel->on(work.record->device), each.launch,
                                              each.arguments, range);
                         }));
}

bool launches_may_write(const Check& check, const Work& work, const Allocation& buffer, Extent range,
                        const Writers& writers) {
    const auto& state = check.state;
    int launches_left = 128;  // Each takes a search of its footprints. An older launch counts as a writer.
    bool writes = false;
    bool has_met_work = false;
    const bool is_complete = state.logs.newest_first([&](const LoggedLaunch& launch) {
        if (writes || launch.moment < buffer.born) return false;
        if ((is_the_work(launch, work) && !std::exchange(has_met_work, true)) ||
            (writers.passes_over && writers.passes_over(launch)) ||
            (writers.only_ordered && !state.order.is_before({launch.stream, launch.moment}, work.at.stream)))
            return true;
        const auto record = --launches_left < 0 ? nullptr : record_of(state, launch);
        writes = !record || !launch.kernel->parameters ||
                 may_write(check, *record, launch.launch, {*launch.kernel->parameters, launch.arguments}, range);
        return !writes;
    });
    return writes || !is_complete;
}

// These libraries write to buffers through calls of their own into the driver, or let a network card do so.
bool has_unseen_writer() {
    return std::ranges::any_of(
        std::array{"libnvoptix.so", "libnvcuvid.so", "libnvidia-opticalflow.so", "libibverbs.so"},
        [](const char* name) { return module_named(name).has_value(); });
}

}  // namespace

void cache_footprint(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments, Footprint footprint) {
    constexpr std::size_t most_kept = 16;
    if (footprint.ranges.empty()) return;
    CachedFootprint cached{snapshot, {}, std::move(footprint)};
    cached.snapshot.allocations.reset();
    std::map<std::uint64_t, std::uint32_t> firsts;
    for (const auto& word : arguments.words()) {
        const auto offset = arguments.layout[word.index].offset + word.offset;
        const auto buffer = std::ranges::find_if(snapshot.buffers, [&](Extent each) { return each.holds(word.value); });
        if (buffer != snapshot.buffers.end())
            cached.pointers.push_back({offset, firsts.try_emplace(buffer->base, offset).first->second});
    }
    const std::scoped_lock lock{record.mutex};
    auto& all = record.footprints;
    std::erase_if(all, [&](const auto& each) { return stands_for(*each, record, snapshot.launch, arguments); });
    all.push_front(std::make_shared<const CachedFootprint>(std::move(cached)));
    if (all.size() > most_kept) all.pop_back();
}

std::shared_ptr<const CachedFootprint> cached_footprint_for(KernelRecord& record, const Launch& launch,
                                                            const Arguments& arguments) {
    const std::scoped_lock lock{record.mutex};
    const auto& all = record.footprints;
    const auto found =
        std::ranges::find_if(all, [&](const auto& each) { return stands_for(*each, record, launch, arguments); });
    return found == all.end() ? nullptr : *found;
}

Extent reach_of(const AccessRange& range, const Arguments& arguments) {
    const auto& [lowest, highest] = std::pair{&range.lowest, &range.highest};
    return {arguments.word_at(range.pointer).value_or(0) + lowest->distance,
            static_cast<std::uint64_t>(highest->distance - lowest->distance) + highest->bytes};
}

std::vector<MemoryAccess> ends_of(const AccessRange& range, const std::string& symbol, const Arguments& arguments,
                                  const MemoryMap& memory) {
    const auto pointer = arguments.word_at(range.pointer).value_or(0);
    const auto buffer = memory.bounds_of(pointer);
    const auto reach = reach_of(range, arguments);
    if (!buffer || !buffer->holds(reach.base) || !buffer->holds(reach.end() - 1)) return {};
    std::vector<MemoryAccess> ends;
    for (const auto* sample : {&range.lowest, &range.highest}) {
        ends.push_back(
            {.bytes = {pointer + sample->distance, sample->bytes},
             .reach = reach,
             .buffer = *buffer,
             .access_kind = range.access_kind,
             .value = std::hash<std::string>{}(symbol),
             .by_kernel = std::make_shared<const KernelAccess>(KernelAccess{symbol, range.memory, *sample})});
    }
    return ends;
}

std::shared_ptr<KernelRecord> record_of(const State& state, const LoggedLaunch& launch) {
    const auto* known = launch.kernel ? state.kernels.known(launch.handle) : nullptr;
    return known ? state.kernels.record_of(launch.handle, *known->device) : nullptr;
}

bool has_footprints(const KernelRecord& record) {
    const auto* identity = known_identity(record);
    return !identity || (identity->is_own && identity->code->program);
}

bool leaves_shared_accesses(KernelRecord& record) {
    const auto* plan = plan_of(record);
    return !plan || plan->leaves_shared_accesses;
}

std::optional<NeverWritten> never_written(const Check& check, const Work& work, Extent range, const Writers& writers) {
    const auto& state = check.state;
    const auto buffer = state.memory.private_at(range.base);
    if (!buffer || !buffer->holds(range.end() - 1) || state.has_unseen_work) return std::nullopt;
    NeverWritten found{{{range}}, *buffer};
    state.transfers.newest_first([&](const MemoryAccess& access) {
        if (access.at.moment < buffer->born) return false;
        if (access.access_kind == AccessKind::reads || !access.bytes.overlaps(range) ||
            (writers.only_ordered && !state.order.is_before(access.at, work.at.stream)))
            return true;
        take_out(found.ranges, access.bytes);
        if (access.bytes.base == buffer->base && !found.filled) {
            found.filled = access.bytes.size;
            found.filled_at = access.trace;
        }
        return !found.ranges.empty();
    });
    if (found.ranges.empty() || state.transfers.complete_since() >= buffer->born ||
        launches_may_write(check, work, *buffer, range, writers) || graph_may_write(check, work, range) ||
        has_unseen_writer())
        return std::nullopt;
    return found;
}

bool may_be_ordered_by_flags(const Check& check, Moment since, const LoadedKernel* accused) {
    const auto& state = check.state;
    const auto graph_has_flags = [&](const void* executable) {
        const auto* device = state.gpus.current_device();
        return !device || state.executables.other_nodes_of(executable).signal ||
               std::ranges::any_of(state.executables.kernels_of(executable), [&](const GraphKernel& each) {
                   return may_use_flags(*each.origin.kernel->on(*device));
               });
    };
    std::map<const void*, bool> by_handle;
    const auto has_flags = [&](const LoggedLaunch& launch) {
        const auto [entry, is_new] = by_handle.try_emplace(launch.handle);
        if (!is_new) return entry->second;
        if (!launch.kernel) return entry->second = graph_has_flags(launch.handle);
        const auto record = record_of(state, launch);
        return entry->second = !record || (&record->kernel != accused && may_use_flags(*record));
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
