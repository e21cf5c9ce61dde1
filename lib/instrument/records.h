// What an instrumented kernel has written, as witnesses.

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "instrument/plan.h"
#include "model/arguments.h"
#include "model/launch.h"
#include "model/witness.h"

namespace launchcheck::ptx {

struct BadLaunch {
    AccessRecord record;
    bool is_in_padding = false;  // All that it was seen to do wrong is to read a tensor's padding.
};

// Gives each launch once. The replays of a graph's node are one launch.
class RecordReader {
public:
    // `records` is a copy, of which the GPU may have written only a part. The earliest launch comes first.
    std::vector<BadLaunch> read(const Records& records);

    // The launch with this serial number will not be given.
    void pass_over(std::uint64_t serial) { passed_over_[serial % record_slots] = serial; }

private:
    std::array<std::uint64_t, record_slots> passed_over_{};
    std::array<std::array<std::uint64_t, access_kinds>, record_slots> serials_{};  // The last that were given.
};

// A library may read the rest of an aligned piece of this size, and drop it.
inline constexpr std::uint32_t spare_read_granule = 16;

inline bool is_spare_read(const Witness& witness) {
    return witness.is_overrun() && !witness.writes && witness.offset >= 0 &&
           static_cast<std::uint64_t>(witness.offset) < round_up(witness.size, spare_read_granule);
}

Launch launch_in(const AccessRecord& record);

// `program` is that of the kernel that was instrumented. Of the arrays, only the labels and places count.
Witness witness_of(const BadLaunch& bad, const Plan& plan, const Program& program,
                   const std::vector<GivenArray>& arrays);

}  // namespace launchcheck::ptx
