// Seeded random kernels with no mistake in them, which hold the dry run to the GPU.

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "model/launch.h"

namespace launchcheck::testing {

inline constexpr Launch random_launch{{1, 2}, {13, 5}};
inline constexpr unsigned results_per_thread = 8;
inline constexpr unsigned random_results =
    results_per_thread * random_launch.grid.volume() * random_launch.block.volume();

// Its entry is `random`. It takes a buffer for `random_results` words, which are 0 at first, and its seed.
std::string random_kernel(unsigned seed);

// One line: the seed, and a digest of each result of each warp.
std::string answer_line(unsigned seed, std::span<const std::uint32_t> results);

struct Agreement {
    int kernels = 0;
    int values = 0;
    int known = 0;  // To the dry run.
    std::string differences;
};

// Dry-runs the kernel of each line. A finding is a difference too.
Agreement replay_answers(const std::string& lines);

}  // namespace launchcheck::testing
