#include "state/allocations.h"

#include <algorithm>
#include <iterator>

namespace launchcheck {

Allocations::Live::const_iterator Allocations::holder_of(std::uint64_t address) const {
    const auto after = live_.upper_bound(address);
    return after != live_.begin() && std::prev(after)->second.holds(address) ? std::prev(after) : live_.end();
}

Allocations::Live::iterator Allocations::retire(Live::iterator entry, const Freeing& freeing) {
    freed_.push_front({entry->second, freeing});
    if (freed_.size() > freed_kept) freed_.pop_back();
    last_freed_ = freeing.at;
    return live_.erase(entry);
}

void Allocations::allocated(const Allocation& allocation) {
    if (allocation.size == 0) return;
    const std::scoped_lock lock{mutex_};
    // Whatever stands there was freed unseen, or by a thread that has yet to tell us.
    if (const auto holder = holder_of(allocation.base); holder != live_.end()) live_.erase(holder);
    live_.erase(live_.lower_bound(allocation.base), live_.lower_bound(allocation.base + allocation.size));
    live_[allocation.base] = allocation;
    lowest_ = std::min(lowest_, allocation.base);
    highest_ = std::max(highest_, allocation.base + allocation.size);
}

void Allocations::freed(std::uint64_t base, std::uint64_t size, Moment began, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    for (auto entry = live_.lower_bound(base); entry != live_.end() && entry->first - base < size;) {
        const bool stays = entry->second.born > began || entry->second.kind == Allocation::Kind::graph;
        entry = stays ? std::next(entry) : retire(entry, freeing);
    }
}

void Allocations::context_ended(const void* context, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    for (auto entry = live_.begin(); entry != live_.end();) {
        const bool ends = entry->second.context == context && entry->second.kind <= Allocation::Kind::unified;
        entry = ends ? retire(entry, freeing) : std::next(entry);
    }
}

const Trace* Allocations::freed_at(const Allocation& allocation) const {
    const std::scoped_lock lock{mutex_};
    const auto found =
        std::ranges::find(freed_, allocation.born, [](const auto& each) { return each.allocation.born; });
    return found == freed_.end() ? nullptr : found->freeing.trace;
}

std::optional<Allocation> Allocations::live_at(std::uint64_t address) const {
    const std::scoped_lock lock{mutex_};
    const auto holder = holder_of(address);
    return holder == live_.end() ? std::nullopt : std::optional{holder->second};
}

std::optional<Allocations::Past> Allocations::at(std::uint64_t address, Moment moment) const {
    const std::scoped_lock lock{mutex_};
    if (address < lowest_ || address >= highest_) return std::nullopt;
    if (const auto holder = holder_of(address); holder != live_.end() && holder->second.born <= moment)
        return Past{holder->second};
    for (const auto& [allocation, freeing] : freed_) {
        if (!allocation.holds(address) || allocation.born > moment) continue;
        return Past{allocation, freeing.at <= moment ? std::optional{freeing} : std::nullopt};
    }
    return std::nullopt;
}

}  // namespace launchcheck
