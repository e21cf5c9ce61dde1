#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/site.h"

namespace launchcheck {

// Why a dry run did not follow a launch to its end.
struct Shortfall {
    enum class Cause : std::uint8_t {
        index_from_data,      // An address depends on a value from memory, or on floating point.
        pointer_from_memory,  // So its buffer is not known.
        branch_on_data,       // What it guards accesses memory, waits or exits.
        unknown_argument,     // An address or a branch depends on an argument that was not given.
        unknown_buffer,       // An argument points into no buffer that we know.
        unknown_instruction,  // `detail` is its name.
        unseen_call,          // `detail` is the function's name, or empty for a call through a pointer.
        recursion,
        trap,  // A thread fails an assertion or traps, which ends the launch.
        out_of_steps,
        endless_loop,
        stuck,  // Threads wait for something that does not come within the blocks that were run.
    };

    Cause cause{};
    std::optional<Frame> location;  // In the device source.
    std::string detail;
};

}  // namespace launchcheck
