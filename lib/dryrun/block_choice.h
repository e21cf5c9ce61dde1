#pragma once

#include <cstdint>
#include <functional>

#include "dryrun/engine.h"

namespace launchcheck::ptx {

// Returns the steps that a block took, or nothing if no more blocks are wanted.
using RunChosen = std::function<std::optional<std::uint64_t>(Dim3)>;

// Calls `run` for the last block and the first. While the machine is short of `last_step`, it goes on with the last
// block that the kernel's checks admit, neighbours of the first and the last, and the other corners of the grid.
void run_chosen_blocks(Machine& machine, std::uint64_t last_step, const RunChosen& run);

}  // namespace launchcheck::ptx
