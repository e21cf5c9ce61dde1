#include "instrument/buffer_table.h"

#include <algorithm>

#include "instrument/bounds.h"

namespace launchcheck::ptx {
namespace {

// An access may lie anywhere from the first buffer to the last.
BufferEntry entry_for(Extent buffer, Extent first, Extent last) {
    return {last.end(), first.base - last.end(), buffer.base,
            BufferNote::of(buffer.size, BufferNote::from_memory, buffer.is_tensor)};
}

BufferEntry entry_for_freed(Extent buffer) {
    return {buffer.base, buffer.size, buffer.base, BufferNote::of(buffer.size, BufferNote::freed, buffer.is_tensor)};
}

class TableWriter {
public:
    // Entries come by their start, and a later one takes the place of those that do not start before it.
    void add(std::uint64_t start, BufferEntry entry) {
        while (!entries_.empty() && entries_.back().start >= start) entries_.pop_back();
        entry.start = start;
        entries_.push_back(entry);
    }

    // A pointer may stand at its buffer's end, or an element before its start.
    void add_live(Extent buffer, const Extent* before, const Extent* after) {
        const bool is_also_an_end = before && before->end() == buffer.base;
        if (is_also_an_end) add(buffer.base, entry_for(buffer, *before, buffer));
        add(buffer.base + (is_also_an_end ? 1 : 0), entry_for(buffer, buffer, buffer));
        if (after && after->base - buffer.end() <= largest_element)
            add(std::max(buffer.base + 1, after->base - largest_element), entry_for(buffer, buffer, *after));
        add(buffer.end() + 1, {});
    }

    std::vector<BufferEntry> take() && { return std::move(entries_); }

private:
    std::vector<BufferEntry> entries_{1};
};

}  // namespace

std::vector<BufferEntry> buffer_table(const RangeMap<Extent>& live, std::span<const Extent> freed, bool goes_back) {
    RangeMap<Extent> gone;
    for (const auto each : freed) {
        if (!live.has_any_in(each) && !gone.has_any_in(each)) gone.insert(each);
    }
    const auto [all_live, all_gone] = std::pair{live.all(), gone.all()};
    TableWriter table;
    const Extent* before = nullptr;
    auto next_gone = all_gone.begin();
    const auto add_freed_before = [&](std::uint64_t address) {
        for (; next_gone != all_gone.end() && (*next_gone).base < address; ++next_gone) {
            table.add((*next_gone).base, entry_for_freed(*next_gone));
            table.add((*next_gone).end(), {});
        }
    };
    for (auto next = all_live.begin(); next != all_live.end();) {
        const auto& buffer = *next++;
        add_freed_before(buffer.base);
        table.add_live(buffer, goes_back ? before : nullptr, next == all_live.end() ? nullptr : &*next);
        before = &buffer;
    }
    add_freed_before(UINT64_MAX);
    auto entries = std::move(table).take();
    if (entries.size() > most_entries) entries.assign(1, {});
    return entries;
}

}  // namespace launchcheck::ptx
