#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "driver/launch_call.h"
#include "model/digest.h"

namespace launchcheck {

// The numbers that one kernel's arguments have been.
class LaunchNumbers {
public:
    // True if one of this launch's is new.
    bool add(const LaunchCall& call, const Kernel& kernel);

private:
    struct Seen {
        std::vector<std::uint64_t> values;  // The first few.
        std::uint64_t widths = 0;           // A bit for each number of binary digits.
    };

    std::vector<Seen> seen_;  // By argument.
};

// Under --gpu-checks=all, chooses the launches of other people's kernels whose machine code is patched. Each such
// launch is costly, since the GPU must be idle before its module is patched, and again to undo that.
class PatchSampler {
public:
    // `launch` is of its line and shape. A kernel's first launch is always chosen.
    bool chooses_launch(Digest launch, bool has_new_number, bool is_first);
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
