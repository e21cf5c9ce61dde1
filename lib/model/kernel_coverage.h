#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/site.h"

namespace launchcheck {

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
