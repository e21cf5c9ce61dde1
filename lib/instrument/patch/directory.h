// How each node of a graph finds its own table.
//
// The Sanitizer API keeps one pointer for each stream, so all nodes of a replay get the same. That pointer is to a
// directory, which has an entry for each grid's id. The host learns those ids only within the replay's call, when the
// tables are already being copied. So it writes the entries to its own memory, from where a node fetches its entry
// once.

#pragma once

#include "instrument/patch/access_check.h"

namespace launchcheck::patch {

// In the GPU's memory, before the tables.
struct Directory {
    static constexpr std::uint64_t tag = 1;         // Is added to its address, to tell it from a table.
    static constexpr std::uint32_t no_table = 1;    // An entry is this, 0 if it is not known yet, or a table's offset.
    static constexpr std::uint32_t size = 1 << 14;  // A graph's nodes have ids that follow each other.
    using Entries = std::array<std::uint32_t, size>;

    Entries* on_host = nullptr;
    Entries entries{};
};

// On the host. Two nodes with one entry both go without a table. Returns whether this node has its own.
inline bool enter(Directory::Entries& entries, std::uint64_t grid, std::uint32_t offset) {
    auto& entry = entries[grid % Directory::size];
    entry = entry == 0 || entry == offset ? offset : Directory::no_table;
    return entry != Directory::no_table;
}

// `data` is what the API gives a patch. The answer is null for a kernel that is not to be checked.
// With pointers and a choice in place of this arithmetic, the patch would need two more registers.
// NOLINTBEGIN(performance-no-int-to-ptr)
template <class Gpu>
LAUNCHCHECK_ON_GPU Table* table_in(void* data) {
    auto address = reinterpret_cast<std::uint64_t>(data);
    if ((static_cast<std::uint32_t>(address) & Directory::tag) != 0) {
        auto& directory = Gpu::in_global_memory(*reinterpret_cast<Directory*>(address - Directory::tag));
        const auto index = Gpu::grid() % Directory::size;
        auto offset = directory.entries[index];
        if (offset == 0) directory.entries[index] = offset = Gpu::load((*directory.on_host)[index]);
        address = (address + (offset - 1)) * (offset > Directory::no_table ? 1 : 0);
    }
    return reinterpret_cast<Table*>(address);
}
// NOLINTEND(performance-no-int-to-ptr)

}  // namespace launchcheck::patch
