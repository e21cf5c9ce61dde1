#pragma once

// Lines that carry a launch's own numbers.

#include <optional>
#include <string>
#include <string_view>

#include "model/finding.h"

namespace launchcheck {

struct LoggedLaunch {
    std::string kernel;
    Launch launch;
};

// As XLA prints it when a launch fails.
std::optional<LoggedLaunch> launch_in(std::string_view line);

// A value and a limit from Triton's or CUDA.jl's own check, which name no CUDA error.
std::optional<Finding> breach_in(std::string_view line);

}  // namespace launchcheck
