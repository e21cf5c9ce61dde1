// What earlier work may have done to memory: by the footprints of dry runs, by a kernel's code, and by the logs.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dryrun/snapshot.h"
#include "runtime/check.h"
#include "runtime/kernels/identity.h"

namespace launchcheck {

void cache_footprint(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments, Footprint footprint);

// Null if no dry run stands for the launch.
std::shared_ptr<const CachedFootprint> cached_footprint_for(KernelRecord& record, const Launch& launch,
                                                            const Arguments& arguments);

// From its lowest byte to its highest, for a launch with these arguments.
Extent reach_of(const AccessRange& range, const Arguments& arguments);

// The two ends of a range, if they lie in the buffer that its pointer points into. They have no position yet.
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

// Null for a graph, or for a kernel that is no longer known.
std::shared_ptr<KernelRecord> record_of(const State& state, const LoggedLaunch& launch);

// Whether dry runs can tell what the kernel's launches touch. They do that only for the user's own kernels.
bool has_footprints(const KernelRecord& record);

// Whether its instrumented copy leaves a shared access to the dry run.
bool leaves_shared_accesses(KernelRecord& record);

// Questions about all that was given to the GPU before some work. They read the logs of launches, so a good launch pays
// nothing for them. Where the logs do not tell, the answer is the one that gives no finding.

struct Writers {
    bool only_ordered = false;                             // Only writers that are sure to come before the work.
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
