#include "runtime/memory/access_map.h"

#include <algorithm>
#include <utility>

namespace launchcheck {
namespace {

constexpr Extent all_addresses{0, UINT64_MAX};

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

}  // namespace

void AccessMap::allocated(Extent bytes, Moment now) {
    tensor_allocated(now);
    ranges_.erase_if(bytes, [](const Range&) { return true; });
    pointers_.erase(pointers_.lower_bound(bytes.base), pointers_.lower_bound(bytes.end()));
}

// The accesses stay. A pool does not wait for the work that other streams still do on a block.
void AccessMap::tensor_allocated(Moment now) {
    newest_buffer_ = std::max(newest_buffer_, now);
    ++version_;
}

bool AccessMap::is_in_order_before(Position earlier, Position later) const {
    return earlier.moment < later.moment &&
           (earlier.stream == later.stream || order_.order_of(earlier, later.stream) == StreamOrder::Order::known);
}

void AccessMap::split_at(std::uint64_t address) {
    auto* const range = ranges_.holder_of(address);
    if (!range || range->base == address) return;
    Range rest{address, range->base + range->size - address, range->accesses};
    range->size -= rest.size;
    ranges_.insert(rest);
}

// Work that the host has waited for can race with nothing. If that leaves over half, all goes, so that this stays rare.
void AccessMap::make_room(Moment now) {
    const auto is_done = [&](const auto& each) { return order_.is_done(each.at); };
    if (ranges_.size() >= most_entries || pointers_.size() >= most_entries) {
        ranges_.erase_if(all_addresses, [&](const Range& each) { return std::ranges::all_of(each.accesses, is_done); });
        std::erase_if(pointers_, [&](const auto& each) { return std::ranges::all_of(each.second, is_done); });
        if (std::max(ranges_.size(), pointers_.size()) > most_entries / 2) {
            ranges_ = {};
            pointers_ = {};
            has_dropped_ = has_dropped_ || order_.has_several();
        }
    }
    if (contents_.size() < most_entries) return;
    contents_ = {};
    all_written_ = last_anywhere_ = now;
}

void AccessMap::drop_replaced(Range& range, const MemoryAccess& access) const {
    const auto is_alike = [&](const Kept& each) {
        if (each.patched || access.patched) return each.patched && access.patched && each.value == access.value;
        return each.access_kind == access.access_kind && (!access.writes() || each.value == access.value);
    };
    for (auto each = range.accesses.begin(); each != range.accesses.end();) {
        // A graph's nodes have one moment, and a kernel's threads may meet in the bytes.
        const bool is_before =
            each->at.moment == access.at.moment ? is_alike(*each) : is_in_order_before(each->at, access.at);
        const bool is_overwritten = is_before && access.writes();
        if (is_before && (is_alike(*each) || order_.is_done(each->at) ||
                          (is_overwritten && each->overwritten_with.value_or(access.value) != access.value))) {
            each = range.accesses.erase(each);
            continue;
        }
        if (is_overwritten) each->overwritten_with = access.value;
        ++each;
    }
}

void AccessMap::add(const MemoryAccess& access) {
    const auto bytes = access.bytes;
    if (auto* const same = ranges_.holder_of(bytes.base);
        same && same->base == bytes.base && same->size == bytes.size) {
        drop_replaced(*same, access);
        return same->accesses.push_back({access});
    }
    make_room(access.at.moment);
    split_at(bytes.base);
    split_at(bytes.end());
    std::vector<Extent> gaps;
    auto next = bytes.base;
    ranges_.erase_if(bytes, [&](Range& range) {
        drop_replaced(range, access);
        if (range.accesses.empty()) return true;
        range.accesses.push_back({access});
        gaps.push_back({next, range.base - next});
        next = range.base + range.size;
        return false;
    });
    gaps.push_back({next, bytes.end() - next});
    for (const auto gap : gaps) {
        if (gap.size != 0) ranges_.insert({gap.base, gap.size, {{access}}});
    }
}

void AccessMap::add(std::uint64_t address, const GivenPointer& pointer) {
    make_room(pointer.at.moment);
    auto& all = pointers_[address];
    std::erase_if(all, [&](const GivenPointer& each) {
        if ((pointer.may_be_leftover && !each.may_be_leftover) || (each.only_writer_of && !pointer.only_writer_of))
            return order_.is_done(each.at);
        return each.at.moment == pointer.at.moment || is_in_order_before(each.at, pointer.at);
    });
    all.push_back(pointer);
}

AccessMap::Contents* AccessMap::contents_at(std::uint64_t address) {
    const auto buffer = memory_.private_at(address);
    if (!buffer || buffer->born <= all_written_) return nullptr;
    auto* const known = contents_.holder_of(address);
    return known && known->born == buffer->born ? known : &contents_.insert({*buffer, {{buffer->base, buffer->size}}});
}

AccessMap::Contents* AccessMap::written_contents(Extent bytes, Position at) {
    make_room(at.moment);
    const auto buffer = memory_.bounds_of(bytes.base);
    if (buffer && bytes.end() > buffer->end()) may_write_anywhere(at);
    return contents_at(bytes.base);
}

void AccessMap::write(Extent bytes, Position at, const Trace* trace) {
    auto* const contents = written_contents(bytes, at);
    if (!contents) return;
    take_out(contents->unwritten, bytes);
    if (bytes.base == contents->base) {
        contents->filled = bytes.size;
        contents->filled_at = trace;
    }
    if (auto& launch = contents->short_launch)
        std::erase_if(launch->undone, [&](Extent end) { return end.overlaps(bytes); });
}

void AccessMap::may_write(Extent buffer, Position at) {
    constexpr std::size_t most_streams = 8;
    auto* const contents = written_contents(buffer, at);
    if (!contents) return;
    contents->short_launch.reset();
    auto& launches = contents->launches;
    if (launches.size() == most_streams) return contents->unwritten.clear();
    if (std::ranges::count(launches, at.stream, &Position::stream) == 0) launches.push_back(at);
}

void AccessMap::may_write_anywhere(Position at) {
    constexpr std::size_t most_kept = 4096;
    constexpr std::size_t most_searched = 32;  // An entry too many does no harm.
    last_anywhere_ = std::max(last_anywhere_, at.moment);
    for (const auto& each : anywhere_ | std::views::reverse | std::views::take(most_searched)) {
        if (each.moment < newest_buffer_) break;
        if (each.stream == at.stream) return;
    }
    anywhere_.push_back(at);
    if (anywhere_.size() <= most_kept) return;
    all_written_ = std::max(all_written_, anywhere_.front().moment);
    anywhere_.pop_front();
}

std::optional<NeverWritten> AccessMap::never_written(Extent range, std::optional<StreamKey> before) {
    const auto* contents = before || has_unwritten() ? contents_at(range.base) : nullptr;
    if (!contents || !contents->holds(range.end() - 1)) return std::nullopt;
    const auto writes = [&](Position each) {
        return each.moment > contents->born && (!before || order_.may_be_before(each, *before));
    };
    if (std::ranges::any_of(contents->launches, writes) ||
        (last_anywhere_ > contents->born && std::ranges::any_of(anywhere_ | std::views::reverse, writes)))
        return std::nullopt;
    NeverWritten found{{{}, contents->filled}, *contents, contents->filled_at};
    for (const auto each : contents->unwritten) {
        const auto base = std::max(each.base, range.base);
        if (each.overlaps(range)) found.ranges.push_back({base, std::min(each.end(), range.end()) - base});
    }
    return found.ranges.empty() ? std::nullopt : std::optional{std::move(found)};
}

ShortLaunch* AccessMap::short_launch_at(std::uint64_t address) {
    auto* const contents = contents_.holder_of(address);
    if (!contents || !contents->short_launch || contents->short_since != last_anywhere_) return nullptr;
    const auto buffer = memory_.private_at(address);
    return buffer && buffer->born == contents->born ? &*contents->short_launch : nullptr;
}

bool AccessMap::stays_undone(Extent end, const CachedFootprint& cached) {
    const auto* earlier = short_launch_at(end.base);
    if (!earlier) return never_written(end).has_value();
    return earlier->cached.get() == &cached && std::ranges::count(earlier->undone, end.base, &Extent::base) != 0;
}

void AccessMap::leave_undone(ShortLaunch launch) {
    auto* const contents = contents_at(launch.undone.front().base);
    if (!contents) return;
    contents->short_launch = std::move(launch);
    contents->short_since = last_anywhere_;
    ++version_;
}

std::optional<ShortLaunch> AccessMap::take_undone(Extent bytes) {
    const auto* launch = short_launch_at(bytes.base);
    if (!launch || std::ranges::none_of(launch->undone, [&](Extent end) { return end.overlaps(bytes); }))
        return std::nullopt;
    return std::exchange(contents_.holder_of(bytes.base)->short_launch, std::nullopt);
}

}  // namespace launchcheck
