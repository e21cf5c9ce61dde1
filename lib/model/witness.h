#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/arguments.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "model/launch.h"
#include "model/range_map.h"

namespace launchcheck {

struct ThreadId {
    Dim3 block{0, 0, 0};
    Dim3 thread{0, 0, 0};

    auto operator<=>(const ThreadId&) const = default;
};

// "thread (1, 0, 0) of block (2, 0, 0)".
std::string to_text(const ThreadId& id);

// The allocation that holds an address.
using FindAllocation = std::function<std::optional<Extent>(std::uint64_t)>;

// The conditions under which an access is made, as far as they compare its indices with something.
struct BoundsCheck {
    bool exists = false;
    bool follows_loop = false;  // Its address is the same in all threads of a block, and changes with each iteration.
    AxisUse unchecked;          // The indices that its address depends on, and none of the conditions does.
};

// What one thread was seen to do, in a dry run or in an instrumented kernel on the GPU.
struct Witness {
    enum class Kind : std::uint8_t {
        index_overflow,               // `value` is what the index should be, and `other` what it is.
        shared_overrun,               // `value` is the offset, and `other` the size.
        dynamic_shared_overrun,       // Likewise.
        shared_block_index,           // `value` is the offset, and `other` that in the first block.
        buffer_overrun,               // `value` is the offset in the allocation, and `other` its size.
        buffer_overrun_into_another,  // Likewise.
        variable_overrun,             // Likewise.
        padding_read,                 // Likewise. It stays in a tensor's padding, and its value goes nowhere.
        misaligned_access,            // `value` is the offset, and `other` what the address must be a multiple of.
        divergent_barrier,
        exit_before_barrier,
        mask_lacks_caller,      // `value` is the mask, and `other` the lane that is wrong in it.
        mask_names_absent,      // Likewise.
        shared_race,            // `value` is the offset.
        global_race,            // Likewise.
        uninitialized_read,     // Likewise.
        unwritten_buffer_read,  // Likewise. `other` is the bytes that a copy has filled, and an atomic also `writes`.
        grid_too_small,    // `value` is the threads that the kernel admits on `axis`, and `other` those of the grid.
        too_few_programs,  // The same in Triton, with programs for threads.
        element_type,      // The kernel takes `array` for one of `element`.
        dense_walk,        // `value` is the offset in `array` of bytes that are none of its elements.
        walked_alike,      // As `other_array` is.
    };

    // The other side: the access that should come first, a thread that waits, or the use of a value.
    struct Partner {
        ThreadId thread;
        std::optional<Frame> location;
        bool writes = false;
        bool is_earlier_iteration = false;  // Of a loop.
        bool is_same_instruction = false;
        bool is_same_warp = false;
        bool is_unawaited_copy = false;
        std::string use;  // What depends on an unwritten value.
    };

    Kind kind{};
    ThreadId thread;
    std::optional<Frame> location;  // In the device source.
    std::int64_t value = 0;
    std::int64_t other = 0;
    std::string memory;  // Such as "`tile`" or "the allocation of argument 0". For a mask, such as "a shuffle".
    bool writes = false;
    std::uint32_t bytes = 0;  // Of the access.
    Axis axis = Axis::x;
    Partner partner;
    Extent buffer;
    std::optional<GivenArray> array;  // What `memory` was in Python.
    std::optional<GivenArray> other_array;
    std::optional<std::int64_t> excess;    // How far a tensor is overrun, in bytes. It is negative before its start.
    std::uint32_t instruction = 0;         // The access, in the kernel's program.
    std::optional<std::uint32_t> pointer;  // Where the buffer's pointer lies among the arguments, in bytes.
    bool is_from_data = false;             // Its address depends on something in memory.
    bool may_mean_another = false;         // Its pointer may derive from another buffer, and `memory` is the nearest.
    // False if the mistake may change no result: the writes of a race may be equal, a stray read may go unused, or a
    // pointer may be meant to reach another buffer. Also false for a race that involves asynchronous work.
    bool is_certain = true;
    std::vector<std::optional<Frame>> unused_reads;  // With padding_read, the lines of all such reads.
    NumberType element;

    bool leaves_work_undone() const { return kind == Kind::grid_too_small || kind == Kind::too_few_programs; }
    bool is_out_of_bounds() const {
        return kind == Kind::index_overflow || kind == Kind::shared_overrun || kind == Kind::dynamic_shared_overrun ||
               kind == Kind::shared_block_index || kind == Kind::buffer_overrun ||
               kind == Kind::buffer_overrun_into_another || kind == Kind::variable_overrun ||
               kind == Kind::padding_read;
    }
};

// What a dry run has seen of a launch's work on its buffers. It counts from the pointers, so it also holds for a launch
// that does the same in other buffers.

// An update is an atomic operation.
enum class AccessKind : std::uint8_t { reads, writes, updates };

// An access that one thread is sure to make.
struct Sample {
    std::int64_t distance = 0;  // From the pointer, in bytes.
    std::uint32_t bytes = 0;
    ThreadId thread;
    std::optional<Frame> location;
};

// Nothing is known of the bytes between its two ends.
struct AccessRange {
    std::uint32_t pointer = 0;  // Where it lies among the arguments, in bytes.
    AccessKind access_kind{};
    std::string memory;  // As in a Witness.
    Sample lowest;
    Sample highest;
};

// The writes of threads that the kernel's bounds check admits, and that the grid lacks by a block or more.
struct Undone {
    Witness witness;
    std::uint32_t blocks = 0;  // That the witness's axis needs.
    AccessRange range;
};

struct Footprint {
    std::vector<AccessRange> ranges;
    std::optional<Undone> undone;
};

// Of one buffer.
struct Unwritten {
    std::vector<Extent> ranges;
    std::optional<std::uint64_t> filled;  // The bytes at its start that one copy or set has written.
};

}  // namespace launchcheck
