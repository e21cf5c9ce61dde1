#pragma once

#include <cstdint>
#include <map>
#include <ranges>
#include <utility>

namespace launchcheck {

// Some bytes of memory.
struct Extent {
    std::uint64_t base = 0;
    std::uint64_t size = 0;
    bool is_tensor = false;  // The bytes that were asked of a framework's pool, which pads them.

    bool holds(std::uint64_t address) const { return address - base < size; }
    std::uint64_t end() const { return base + size; }
    bool overlaps(Extent other) const { return base < other.end() && other.base < end(); }
};

// Ranges of addresses that do not overlap. A `Range` has a `base` and a `size`, which is not 0.
template <class Range>
class RangeMap {
public:
    const Range* holder_of(std::uint64_t address) const {
        const auto after = by_base_.upper_bound(address);
        const auto* before = after == by_base_.begin() ? nullptr : &std::prev(after)->second;
        return before && address - before->base < before->size ? before : nullptr;
    }
    Range* holder_of(std::uint64_t address) { return const_cast<Range*>(std::as_const(*this).holder_of(address)); }

    // Takes the place of the ranges that it overlaps. It stays at its address in memory until it is erased. Ranges that
    // come in the order of their addresses need no search.
    Range& insert(const Range& range) {
        const auto* last = by_base_.empty() ? nullptr : &by_base_.rbegin()->second;
        if (last && range.base < last->base + last->size)
            erase_if({range.base, range.size}, [](const Range&) { return true; });
        return by_base_.emplace_hint(by_base_.end(), range.base, range)->second;
    }

    // The ranges that have a byte in the extent, by their address.
    auto overlapping(Extent extent) {
        return std::ranges::subrange{first_in(extent), by_base_.lower_bound(extent.end())} | std::views::values;
    }
    bool has_any_in(Extent extent) const {
        const auto next = by_base_.lower_bound(extent.base);
        return extent.size != 0 && (holder_of(extent.base) || (next != by_base_.end() && next->first < extent.end()));
    }
    auto all() const { return by_base_ | std::views::values; }
    std::size_t size() const { return by_base_.size(); }

    // Offers each range that has a byte in the extent.
    template <class Goes>
    void erase_if(Extent extent, const Goes& goes) {
        for (auto entry = first_in(extent); entry != by_base_.end() && entry->first < extent.end();)
            entry = goes(entry->second) ? by_base_.erase(entry) : std::next(entry);
    }

private:
    auto first_in(Extent extent) {
        const auto* holder = extent.size == 0 ? nullptr : holder_of(extent.base);
        return by_base_.lower_bound(holder ? holder->base : extent.base);
    }

    std::map<std::uint64_t, Range> by_base_;
};

}  // namespace launchcheck
