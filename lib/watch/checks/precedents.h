// The footprints of a kernel's dry runs. One stands for each launch that differs only in where its buffers lie.

#pragma once

#include <memory>
#include <vector>

#include "check/dry_run.h"
#include "watch/step.h"

namespace launchcheck {

struct Precedent {
    struct Pointer {
        std::uint32_t offset = 0;  // Among the arguments.
        std::uint32_t first = 0;   // That of the first pointer into the same buffer.
    };

    Snapshot snapshot;
    std::vector<Pointer> pointers;
    Footprint footprint;
};

void add_precedent(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments, Footprint footprint);

// Null if it has none.
std::shared_ptr<const Precedent> precedent_for(KernelRecord& record, const Launch& launch, const Arguments& arguments);

// From its lowest byte to its highest, for a launch with these arguments.
Extent reach_of(const Stretch& stretch, const Arguments& arguments);

// The two ends of a stretch, where they lie in the buffer that its pointer points into. They have no position yet.
std::vector<Touch> ends_of(const Stretch& stretch, const std::string& symbol, const Arguments& arguments,
                           const MemoryMap& memory);

}  // namespace launchcheck
