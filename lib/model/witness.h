#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "model/dim3.h"
#include "model/site.h"

namespace launchcheck {

struct ThreadId {
    Dim3 block{0, 0, 0};
    Dim3 thread{0, 0, 0};

    auto operator<=>(const ThreadId&) const = default;
};

struct Extent {
    std::uint64_t base = 0;
    std::uint64_t size = 0;

    bool holds(std::uint64_t address) const { return address - base < size; }
};

// The allocation that holds an address.
using FindAllocation = std::function<std::optional<Extent>(std::uint64_t)>;

// What one thread was seen to do in a dry run.
struct Witness {
    enum class Kind : std::uint8_t {
        index_overflow,               // `value` is what the index should be, and `other` what it is.
        shared_overrun,               // `value` is the offset, and `other` the size.
        dynamic_shared_overrun,       // Likewise.
        shared_block_index,           // `value` is the offset, and `other` that in the first block.
        buffer_overrun,               // `value` is the offset in the allocation, and `other` its size.
        buffer_overrun_into_another,  // Likewise.
        divergent_barrier,
        exit_before_barrier,
        grid_too_small,  // `value` is the threads that the kernel admits on `axis`, and `other` those of the grid.
    };

    Kind kind{};
    ThreadId thread;
    std::optional<Frame> location;  // In the device source.
    std::int64_t value = 0;
    std::int64_t other = 0;
    std::string memory;  // A shared array's name, or which argument.
    bool writes = false;
    std::uint32_t bytes = 0;  // Of the access.
    Axis axis = Axis::x;
    Dim3 other_thread{0, 0, 0};  // One that does wait at the barrier.
    Extent buffer;
};

}  // namespace launchcheck
