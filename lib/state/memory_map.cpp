#include "state/memory_map.h"

#include <algorithm>
#include <iterator>

namespace launchcheck {
namespace {

std::uint64_t range_digest(const Allocation& range) {
    Digest digest;
    for (const auto word : {range.base, range.size, range.base}) digest.add(word);
    return digest.value;
}

}  // namespace

const Allocation* MemoryMap::Layer::holder_of(std::uint64_t address) const {
    const auto after = live.upper_bound(address);
    return after != live.begin() && std::prev(after)->second.holds(address) ? &std::prev(after)->second : nullptr;
}

std::optional<MemoryMap::Past> MemoryMap::Layer::at(std::uint64_t address, Moment moment) const {
    if (address < lowest || address >= highest) return std::nullopt;
    if (const auto* holder = holder_of(address); holder && holder->born <= moment) return Past{*holder};
    for (const auto& [allocation, freeing] : freed) {
        if (!allocation.holds(address) || allocation.born > moment) continue;
        return Past{allocation, freeing->at <= moment ? freeing : std::nullopt};
    }
    return std::nullopt;
}

// Forgets all that overlaps the range, and returns the range with all that it forgot.
Extent MemoryMap::Layer::clear(Extent range) {
    const auto* first = holder_of(range.base);
    const auto* last = holder_of(range.base + range.size - 1);
    const auto begin = first ? first->base : range.base;
    const auto end = last ? last->base + last->size : range.base + range.size;
    live.erase(live.lower_bound(begin), live.lower_bound(end));
    return {begin, end - begin};
}

MemoryMap::Layer::Live::iterator MemoryMap::retire(Layer& layer, Layer::Live::iterator entry, const Freeing& freeing) {
    const auto& range = entry->second;
    if (&layer == &allocations_) {
        auto part = parts_.live.lower_bound(range.base);
        while (part != parts_.live.end() && range.holds(part->first)) part = retire(parts_, part, freeing);
    }
    layer.freed.push_front({range, freeing});
    if (layer.freed.size() > freed_kept) layer.freed.pop_back();
    last_freed_ = freeing.at;
    digest_ -= range_digest(range);
    return layer.live.erase(entry);
}

void MemoryMap::allocated(const Allocation& allocation) {
    if (allocation.size == 0) return;
    const std::scoped_lock lock{mutex_};
    auto& layer = allocation.kind == Allocation::Kind::part ? parts_ : allocations_;
    // Whatever stands there was freed unseen, or by a thread that has yet to tell us.
    parts_.clear(layer.clear({allocation.base, allocation.size}));
    layer.live[allocation.base] = allocation;
    digest_ += range_digest(allocation);
    layer.lowest = std::min(layer.lowest, allocation.base);
    layer.highest = std::max(layer.highest, allocation.base + allocation.size);
}

void MemoryMap::freed(std::uint64_t base, std::uint64_t size, Moment began, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    auto& live = allocations_.live;
    for (auto entry = live.lower_bound(base); entry != live.end() && entry->first - base < size;) {
        const bool stays = entry->second.born > began || entry->second.kind == Allocation::Kind::graph;
        entry = stays ? std::next(entry) : retire(allocations_, entry, freeing);
    }
}

void MemoryMap::part_freed(std::uint64_t base, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    if (const auto entry = parts_.live.find(base); entry != parts_.live.end()) retire(parts_, entry, freeing);
}

void MemoryMap::context_ended(const void* context, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    for (auto entry = allocations_.live.begin(); entry != allocations_.live.end();) {
        const bool ends = entry->second.context == context && entry->second.ends_with_context();
        entry = ends ? retire(allocations_, entry, freeing) : std::next(entry);
    }
}

const Trace* MemoryMap::freed_at(const Allocation& allocation) const {
    const std::scoped_lock lock{mutex_};
    const auto& freed = (allocation.kind == Allocation::Kind::part ? parts_ : allocations_).freed;
    const auto found = std::ranges::find(freed, allocation.born, [](const Past& each) { return each.allocation.born; });
    return found == freed.end() ? nullptr : found->freeing->trace;
}

std::optional<Allocation> MemoryMap::live_at(std::uint64_t address) const {
    const std::scoped_lock lock{mutex_};
    for (const auto* layer : {&parts_, &allocations_}) {
        if (const auto* holder = layer->holder_of(address)) return *holder;
    }
    return std::nullopt;
}

std::optional<MemoryMap::Past> MemoryMap::at(std::uint64_t address, Moment moment) const {
    const std::scoped_lock lock{mutex_};
    const auto allocation = allocations_.at(address, moment);
    const auto part = parts_.at(address, moment);
    // A part that is older than the allocation lay in an earlier one.
    return part && (!allocation || part->allocation.born > allocation->allocation.born) ? part : allocation;
}

Extent MemoryMap::bounds_within(Extent whole, std::uint64_t address) const {
    const std::scoped_lock lock{mutex_};
    const auto* part = parts_.holder_of(address);
    const bool is_within = part && whole.holds(part->base) && whole.holds(part->base + part->size - 1);
    return is_within ? Extent{part->base, part->size} : whole;
}

}  // namespace launchcheck
