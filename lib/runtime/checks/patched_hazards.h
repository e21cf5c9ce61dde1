// The races and the reads of unwritten memory of patched launches.
//
// Only the log's reader knows what orders a launch, and what was unwritten then. Only the GPU knows what the launch
// touches, and tells so later. So the reader keeps each suspicion until the launches in it have ended.
#pragma once

#include <vector>

#include "runtime/checks/stream_races.h"

namespace launchcheck {

class PatchedHazards : Check {
public:
    PatchedHazards(const Check& check, LogHistory& history, StreamRaces& races)
        : Check{check}, history_{history}, races_{races} {}

    // For any work once there are two streams. A patched launch is added to the map of accesses.
    void compare(const Work& work, bool has_raced);
    void note_unwritten(const Work& launch);
    void judge();

private:
    struct Pair {
        MemoryAccess earlier;
        MemoryAccess later;
        bool may_be_ordered = false;  // By the flags of other kernels.
    };

    struct Suspicion {
        Work work;
        std::vector<Pair> pairs;
        std::vector<NeverWritten> unwritten;
    };

    void add_pairs(const Work& work, const MemoryAccess& access);
    // Null if there is none.
    Suspicion* room_for_entry(const Work& work);
    bool races(const Suspicion& suspicion);
    void judge_reads(const Suspicion& suspicion);

    LogHistory& history_;
    StreamRaces& races_;
    bool has_launches_ = false;  // In the map of accesses.
    std::vector<Suspicion> suspicions_;
    std::size_t entries_ = 0;  // Their pairs and unwritten buffers.
    ReportedRaces reported_reads_;
};

}  // namespace launchcheck
