#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "dryrun/engine/machine.h"

namespace launchcheck::ptx {

// Runs whole blocks of a launch, a warp at a time. It knows no rule.

struct Request {
    Dim3 block;  // With the rest of its cluster. It may lie past the grid.
    std::span<Observer* const> observers;
    std::uint64_t most_steps = 0;
    Depth depth = Depth::addresses;
    bool is_probe = false;  // Its first warp alone is run, and knows nothing of shared memory.
};

struct BlockRun {
    std::optional<Gap> gap;
    std::uint64_t steps = 0;
    std::uint64_t accesses = 0;  // By its first thread to global memory, also in iterations that were skipped.
    bool may_store = false;      // To global memory.
};

// The same request always runs in the same way.
BlockRun run_block(Machine& machine, const Request& request);

inline Dim3 last_index(Dim3 size) { return {size.x - 1, size.y - 1, size.z - 1}; }
inline Dim3 cluster_size(const Launch& launch) {
    return launch.cluster && !launch.cluster->has_zero() ? *launch.cluster : Dim3{};
}
inline Lanes lanes_of_warp(std::uint64_t threads, std::uint32_t warp) {
    return all_lanes >> (warp_size - std::min<std::uint64_t>(threads - warp * warp_size, warp_size));
}

// A thread's index, from its number in a block or a block's in a cluster.
inline Dim3 index_in(Dim3 size, std::uint32_t number) {
    return {number % size.x, number / size.x % size.y, number / size.x / size.y};
}

// Returns the steps that a block took, or nothing if no more blocks are wanted.
using RunChosen = std::function<std::optional<std::uint64_t>(Dim3)>;

// Calls `run` for the last block and the first. While the machine is short of `last_step`, it goes on with the last
// block that the kernel's checks admit, neighbours of the first and the last, and the other corners of the grid.
void run_chosen_blocks(Machine& machine, std::uint64_t last_step, const RunChosen& run);

}  // namespace launchcheck::ptx
