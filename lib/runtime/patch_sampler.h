#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "driver/launch_call.h"
#include "model/digest.h"

namespace launchcheck {

// What makes one kernel's launch a new one: its shape, and the numbers among its arguments.
class LaunchNumbers {
public:
    Digest digest_of(const LaunchCall& call, const Kernel& kernel);

private:
    std::vector<std::vector<std::uint64_t>> seen_;  // By argument.
};

// Under --gpu-checks=all, chooses the launches of other people's kernels whose machine code is patched. Each such
// launch is costly, since the GPU must be idle before its module is patched, and again to undo that.
class PatchSampler {
public:
    // A kernel's first launch is always chosen.
    bool chooses_launch(Digest launch, bool is_first);
    // Replays are numbered from 0.
    static bool chooses_replay(std::uint64_t number);

private:
    // In launches. A new launch is chosen while the credit lasts, and each launch earns 1.
    static constexpr std::uint64_t price = 4096;
    static constexpr std::uint64_t most_credit = 2048 * price;

    std::uint64_t credit_ = most_credit;
    std::uint64_t launches_ = 0;
    std::unordered_set<std::uint64_t> chosen_;  // Digests.
};

}  // namespace launchcheck
