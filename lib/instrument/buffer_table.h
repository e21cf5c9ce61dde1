// The table in which an instrumented kernel looks up the pointers that it loads from memory.

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "instrument/plan.h"
#include "model/range_map.h"

namespace launchcheck::ptx {

// For the pointers from `start` up to the next entry's. An access is bad if one of its ends, minus `first_bad`, is less
// than `bad_count`. So an entry of zeros lets all through, and stands for memory that is not known.
struct alignas(16) BufferEntry {
    std::uint64_t first_bad = 0;
    std::uint64_t bad_count = 0;
    std::uint64_t base = 0;  // This and the next are for a report.
    BufferNote note;
    std::uint64_t start = 0;
};

inline constexpr std::uint32_t most_entries = 1 << 16;  // A lookup takes a step for each bit.

// The first entry starts at 0. `freed` has the latest first. If a kernel `goes_back`, a pointer to the start of one
// buffer may also be the end of the buffer before.
std::vector<BufferEntry> buffer_table(const RangeMap<Extent>& live, std::span<const Extent> freed, bool goes_back);

}  // namespace launchcheck::ptx
