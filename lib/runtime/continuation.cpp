#include "runtime/continuation.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "model/symbol.h"

namespace launchcheck {
namespace {

// The pointers into the buffer, and the numbers that are small enough to be a place in it.
std::set<std::uint64_t> places_in(const Arguments& arguments, Extent buffer) {
    std::set<std::uint64_t> values;
    for (const auto& word : arguments.words()) {
        if (buffer.holds(word.value)) values.insert(word.value);
    }
    for (const auto [offset, size] : arguments.layout) {
        const std::uint64_t width = size == 8 ? 8 : 4;
        const auto end = std::min<std::uint64_t>(std::uint64_t{offset} + size, arguments.bytes.size());
        for (std::uint64_t at = offset; at + width <= end; at += width) {
            std::uint64_t count = 0;
            std::memcpy(&count, &arguments.bytes[at], width);
            if (count <= buffer.size) values.insert(count);
        }
    }
    return values;
}

// Whether a value is a pointer, lies at or past the end of the last grid, or is what that left of an earlier count.
bool tells_where(std::uint64_t value, const Launch& last, const std::set<std::uint64_t>& earlier) {
    return std::ranges::any_of(axes, [&](Axis axis) {
        const auto covered = std::uint64_t{last.grid[axis]} * last.block[axis];
        const auto leaves_it = [&](std::uint64_t count) { return count > value && (count - value) % covered == 0; };
        return last.block[axis] > 1 && (value >= covered || std::ranges::any_of(earlier, leaves_it));
    });
}

// Less than a block was left undone.
bool is_sized_for_a_tail(const Launch& next, const Launch& last) {
    const auto threads = [](const Launch& each) { return saturating_product(each.grid.volume(), each.block.volume()); };
    return next.grid.volume() == 1 || threads(next) < threads(last);
}

}  // namespace

bool is_continuation(const GivenLaunch& next, const GivenLaunch& last, Extent buffer) {
    const auto now = places_in(next.arguments, buffer);
    if (std::ranges::none_of(now, [&](std::uint64_t value) { return buffer.holds(value); })) return false;
    const auto before = places_in(last.arguments, buffer);
    // The same kernel, or a tail kernel, may count in iterations or in blocks. So any new number may tell it where to
    // start.
    const bool takes_any_number = base_name(demangled(next.symbol)) == base_name(demangled(last.symbol)) ||
                                  is_sized_for_a_tail(next.launch, last.launch);
    return std::ranges::any_of(now, [&](std::uint64_t value) {
        // A library's kernel knows nothing of the grid before it. It is told where to start by a pointer alone.
        if (!next.is_own && !buffer.holds(value)) return false;
        return !before.contains(value) && (takes_any_number || tells_where(value, last.launch, before));
    });
}

}  // namespace launchcheck
