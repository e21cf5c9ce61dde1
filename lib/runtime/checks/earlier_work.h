#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dryrun/snapshot.h"
#include "runtime/check.h"
#include "runtime/kernels/subjects.h"

namespace launchcheck {

// The footprints of a kernel's dry runs. One stands for each launch that differs only in where its buffers lie.

struct CachedFootprint {
    struct Pointer {
        std::uint32_t offset = 0;  // Among the arguments.
        std::uint32_t first = 0;   // That of the first pointer into the same buffer.
    };

    Snapshot snapshot;
    std::vector<Pointer> pointers;
    Footprint footprint;
};

void cache_footprint(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments, Footprint footprint);

// Null if it has none.
std::shared_ptr<const CachedFootprint> cached_footprint_for(KernelRecord& record, const Launch& launch,
                                                            const Arguments& arguments);

// From its lowest byte to its highest, for a launch with these arguments.
Extent reach_of(const AccessRange& range, const Arguments& arguments);

// The two ends of a stretch, where they lie in the buffer that its pointer points into. They have no position yet.
std::vector<MemoryAccess> ends_of(const AccessRange& range, const std::string& symbol, const Arguments& arguments,
                                  const MemoryMap& memory);

// A copy, a set, a launch or a node of a replayed graph, as it is given to its stream.
struct Work {
    Position at;
    const Trace* trace = nullptr;
    std::vector<MemoryAccess> accesses;

    // The rest is for a kernel.
    const void* handle = nullptr;  // As it is in the log of launches: the kernel's, or its graph's.
    std::shared_ptr<KernelRecord> record;
    Launch launch;
    Arguments arguments;
    std::shared_ptr<const CachedFootprint> cached;
    const void* node = nullptr;
    std::span<const GraphKernel> graph;

    About about() const { return record ? About{record->kernel.symbol, launch, &record->device} : About{}; }
};

// What a kernel's code may do to other work, on any way through it.

// Null for a graph, or for a kernel that is no longer known.
std::shared_ptr<KernelRecord> record_of(const State& state, const LoggedLaunch& launch);

// Whether dry runs can tell what its launches touch. They do that only for the user's own kernels.
bool has_footprints(const Check& check, KernelRecord& record);

// Whether it may wait for a value in memory, or set one that something else waits for.
bool may_use_flags(const Check& check, KernelRecord& record);

// The buffers that a launch may store to. Nothing, if it may store anywhere.
std::optional<std::vector<Extent>> stored_to(const Check& check, KernelRecord& record, const Arguments& arguments);

// Questions about all that was given to the GPU before some work. They read the logs of launches, so a good launch pays
// nothing for them. Where the logs do not tell, the answer is the one that gives no finding.

struct Writers {
    bool only_ordered = false;                             // Those that are sure to come before the work.
    std::function<bool(const LoggedLaunch&)> passes_over;  // Launches that are known not to write the bytes.
};

struct NeverWritten : Unwritten {
    Allocation buffer;
    const Trace* filled_at = nullptr;
};

// The parts of a range that nothing may have written since their buffer was allocated. Nothing if there are none.
std::optional<NeverWritten> never_written(const Check& check, const Work& work, Extent range,
                                          const Writers& writers = {});

// Whether flags in memory may order the latest work against what was given since a moment, or is yet to be given.
// Launches of the `accused` kernel do not count.
bool may_be_ordered_by_flags(const Check& check, Moment since, const LoadedKernel* accused = nullptr);

}  // namespace launchcheck
