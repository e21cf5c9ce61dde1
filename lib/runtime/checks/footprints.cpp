#include "runtime/checks/footprints.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "instrument/bounds.h"
#include "instrument/instrument.h"
#include "process/modules.h"

namespace launchcheck {
namespace {

std::uint64_t word_in(std::string_view bytes, std::size_t offset) {
    std::uint64_t word = 0;
    bytes.copy(reinterpret_cast<char*>(&word), sizeof word, offset);
    return word;
}

// A kernel may go by how a pointer is aligned, and by how far apart two pointers into one buffer are.
bool stands_for(const CachedFootprint& cached, const KernelRecord& record, const Launch& launch,
                const Arguments& arguments) {
    constexpr std::uint64_t widest_access = 16;
    const auto& old = cached.snapshot.arguments;
    const auto& now = arguments.bytes;
    if (shape_digest(nullptr, cached.snapshot.launch).value != shape_digest(nullptr, launch).value ||
        old.size() != now.size())
        return false;
    return std::ranges::all_of(record.samples.steering, [&](Parameter field) {
        const auto pointer = std::ranges::find(cached.pointers, field.offset, &CachedFootprint::Pointer::offset);
        if (pointer == cached.pointers.end() || field.size != sizeof(std::uint64_t))
            return field.offset >= old.size() ||
                   old.compare(field.offset, field.size, now, field.offset, field.size) == 0;
        const auto distance = word_in(now, pointer->first) - word_in(old, pointer->first);
        const auto moved = word_in(old, field.offset) + distance;
        return distance % widest_access == 0 && moved != 0 && moved == word_in(now, field.offset);
    });
}

const ptx::Plan* plan_of(KernelRecord& record) {
    const auto& plan =
        record.of_architecture.plan.get([&] { return ptx::plan_for(*record.identity().code, record.kernel.symbol); });
    return plan ? &*plan : nullptr;
}

std::optional<Extent> buffer_around(const AccessRange& range, const Arguments& arguments, const MemoryMap& memory) {
    const auto buffer = memory.bounds_of(arguments.word_at(range.pointer).value_or(0));
    const auto reach = reach_of(range, arguments);
    return buffer && buffer->holds(reach.base) && buffer->holds(reach.end() - 1) ? buffer : std::nullopt;
}

Extent bytes_of(const Sample& sample, const AccessRange& range, const Arguments& arguments) {
    return {arguments.word_at(range.pointer).value_or(0) + sample.distance, sample.bytes};
}

}  // namespace

void place_arguments(Snapshot& snapshot, const Work& work, const State& state, const MemoryMap& memory) {
    snapshot.arguments = work.arguments.bytes;
    snapshot.maps = state.maps_among(snapshot.arguments);
    snapshot.allocations = memory.all_bounds();
    snapshot.buffers.clear();
    for (const auto& word : work.arguments.words()) {
        if (const auto buffer = state.bounds_of(word.value, memory, work.record->identity().is_own))
            snapshot.buffers.push_back(*buffer);
    }
}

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
    for (const auto& range : cached.footprint.ranges) {
        for (const auto* end : {&range.lowest, &range.highest})
            cached.ends.push_back({record.kernel.symbol, range.memory, *end});
    }
    auto& all = record.footprints;
    std::erase_if(all, [&](const auto& each) { return stands_for(*each, record, snapshot.launch, arguments); });
    all.insert(all.begin(), std::make_shared<const CachedFootprint>(std::move(cached)));
    if (all.size() > most_kept) all.pop_back();
}

std::shared_ptr<const CachedFootprint> cached_footprint_for(const KernelRecord& record, const Launch& launch,
                                                            const Arguments& arguments) {
    const auto& all = record.footprints;
    const auto found =
        std::ranges::find_if(all, [&](const auto& each) { return stands_for(*each, record, launch, arguments); });
    return found == all.end() ? nullptr : *found;
}

Extent reach_of(const AccessRange& range, const Arguments& arguments) {
    const auto lowest = bytes_of(range.lowest, range, arguments);
    return {lowest.base, bytes_of(range.highest, range, arguments).end() - lowest.base};
}

std::vector<Extent> ends_of(const AccessRange& range, const Arguments& arguments, const MemoryMap& memory) {
    if (!buffer_around(range, arguments, memory)) return {};
    return {bytes_of(range.lowest, range, arguments), bytes_of(range.highest, range, arguments)};
}

void set_accesses(Work& work, const MemoryMap& memory) {
    work.accesses.clear();
    if (!work.cached) return;
    const auto& ranges = work.cached->footprint.ranges;
    const auto value = std::hash<std::string>{}(work.record->kernel.symbol);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
        const auto buffer = buffer_around(ranges[i], work.arguments, memory);
        if (!buffer) continue;
        for (const auto& end : std::span{work.cached->ends}.subspan(2 * i, 2)) {
            work.accesses.push_back({.bytes = bytes_of(end.sample, ranges[i], work.arguments),
                                     .reach = reach_of(ranges[i], work.arguments),
                                     .buffer = *buffer,
                                     .access_kind = ranges[i].access_kind,
                                     .value = value,
                                     .at = work.at,
                                     .trace = work.trace,
                                     .by_kernel = {work.cached, &end},
                                     .is_before_wait = ranges[i].is_before_wait});
        }
    }
}

bool has_footprints(const KernelRecord& record) { return record.identity().is_own && record.identity().code->program; }

std::optional<Work> work_of(const GraphKernel& node, const Device& device) {
    auto record = node.origin.kernel->on(device);
    if (!record->of_architecture.identity.if_made()) return std::nullopt;
    return Work{
        .trace = node.origin.trace, .record = std::move(record), .launch = node.launch, .arguments = node.arguments};
}

std::optional<std::vector<Extent>> stored_to(KernelRecord& record, const Arguments& arguments,
                                             const MemoryMap& memory) {
    const auto* plan = record.identity().code->program ? plan_of(record) : nullptr;
    if (!plan) return std::nullopt;
    std::vector<std::uint64_t> values;
    for (const auto& origin : plan->origins) {
        const auto value = origin.variable ? std::optional<std::uint64_t>{0} : arguments.word_at(origin.offset);
        if (!value) return std::nullopt;
        values.push_back(*value);
    }
    return ptx::stored_to(*plan, values, [&](std::uint64_t address) { return memory.bounds_of(address); });
}

// These libraries write to buffers through calls of their own into the driver, or let a network card do so.
bool has_unseen_writer(const State& state) {
    constexpr std::array libraries{"libnvoptix.so", "libnvcuvid.so", "libnvidia-opticalflow.so", "libibverbs.so"};
    return state.has_unseen_work ||
           std::ranges::any_of(libraries, [](const char* name) { return module_named(name).has_value(); });
}

void add_site(Finding& finding, std::string text, const Site& site) {
    if (auto call = related_call(std::move(text), site); call.location) finding.related.push_back(std::move(call));
}

void add_buffer_sites(Finding& finding, const NeverWritten& left, const Locate& locate) {
    if (left.filled)
        add_site(finding, format("Only the first {} were filled, here.", counted(*left.filled, "byte")),
                 locate(left.filled_at, ""));
    add_site(finding, "The buffer was allocated here.", locate(left.buffer.trace, ""));
}

bool loses_pointers(KernelRecord& record) {
    const auto* plan = plan_of(record);
    return plan && plan->unchecked && plan->unchecked->cause == Reason::gpu_pointer_from_memory;
}

bool leaves_shared_accesses(KernelRecord& record) {
    const auto* plan = plan_of(record);
    return !plan || plan->leaves_shared_accesses;
}

}  // namespace launchcheck
