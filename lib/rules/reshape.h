#pragma once

// Candidate shapes for a launch whose own does not fit.

#include <cstdint>

#include "rules/rule.h"

namespace launchcheck {

// `size` cut down to at most `volume`, its longest side first, in whole units where that is possible.
Dim3 shrunk(Dim3 size, std::uint64_t volume, std::uint32_t unit = 1);

// The nearest block that the kernel and the device allow, with a grid that covers the same threads.
Repair fit_block(const LaunchFacts& facts, Measure measure);

// A grid within the device's limits, with the same blocks on other axes if they can hold them.
Repair fit_grid(const LaunchFacts& facts, Measure measure);

}  // namespace launchcheck
