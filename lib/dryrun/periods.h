#pragma once

#include <cstdint>
#include <optional>

#include "dryrun/machine.h"

namespace launchcheck::ptx {

// The history holds two periods of as many rounds. If each counter has grown alike in both, and each watched
// instruction is bound to keep to that, returns for how many more periods no comparison changes its result and nothing
// overflows.
std::optional<std::uint64_t> steady_periods(const Program& program, const Loop& loop, const LoopHistory& history);

}  // namespace launchcheck::ptx
