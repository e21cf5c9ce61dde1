#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/finding.h"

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

// From the best to the worst.
enum class Checked : std::uint8_t { followed, gpu, partly, no };

inline constexpr std::string_view refused_cause = "refused";

// How far one of the user's own kernels was checked.
struct KernelCoverage {
    std::string kernel;  // Demangled.
    Checked checked = Checked::followed;
    std::string cause;  // A word that stands for the reason. It is text, so that a later release's can be read.
    std::string reason;
    std::string remedy;
    std::optional<Frame> location;  // In the device source.

    bool is_gap() const { return checked == Checked::partly || checked == Checked::no; }

    bool is_of_gpu_checks() const { return checked == Checked::gpu || cause.starts_with("gpu-"); }

    // A kernel has the worst of its results. A refused launch counts only as long as there is no other.
    bool replaces(const KernelCoverage& earlier) const {
        return cause != refused_cause && (earlier.cause == refused_cause || checked > earlier.checked);
    }
};

}  // namespace launchcheck
