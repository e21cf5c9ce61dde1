// What a dry run has seen of a launch's work on its buffers. It counts from the pointers, so it also holds for a launch
// that does the same in other buffers.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/witness.h"

namespace launchcheck {

// An update is an atomic operation.
enum class Deed : std::uint8_t { reads, writes, updates };

// An access that one thread is sure to make.
struct Sample {
    std::int64_t distance = 0;  // From the pointer, in bytes.
    std::uint32_t bytes = 0;
    ThreadId thread;
    std::optional<Frame> location;
};

// Nothing is known of the bytes between its two ends.
struct Stretch {
    std::uint32_t pointer = 0;  // Where it lies among the arguments, in bytes.
    Deed deed{};
    std::string memory;  // As in a Witness.
    Sample lowest;
    Sample highest;
};

// The writes of threads that the kernel's bounds check admits, and that the grid lacks by a block or more.
struct Undone {
    Witness witness;
    std::uint32_t blocks = 0;  // That the witness's axis needs.
    Stretch stretch;
};

struct Footprint {
    std::vector<Stretch> stretches;
    std::optional<Undone> undone;
};

// Of one buffer.
struct Unwritten {
    std::vector<Extent> ranges;
    std::optional<std::uint64_t> filled;  // The bytes at its start that one copy or set has written.
};

}  // namespace launchcheck
