// What a launch does to memory: surely, by the footprint of a dry run, and possibly, by its kernel's code.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dryrun/snapshot.h"
#include "runtime/log/history.h"
#include "runtime/state.h"

namespace launchcheck {

// Gives the snapshot these arguments, and the bounds that memory has now.
void place_arguments(Snapshot& snapshot, const Work& work, const State& state, const MemoryMap& memory);

void cache_footprint(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments, Footprint footprint);

// Null if no dry run stands for the launch.
std::shared_ptr<const CachedFootprint> cached_footprint_for(const KernelRecord& record, const Launch& launch,
                                                            const Arguments& arguments);

// From its lowest byte to its highest, for a launch with these arguments.
Extent reach_of(const AccessRange& range, const Arguments& arguments);

// The two ends of a range, if they lie in the buffer that its pointer points into.
std::vector<Extent> ends_of(const AccessRange& range, const Arguments& arguments, const MemoryMap& memory);

// Gives the work those ends of all ranges of its cached footprint.
void set_accesses(Work& work, const MemoryMap& memory);

// Whether dry runs can tell what the kernel's launches touch. They do that only for the user's own kernels.
bool has_footprints(const KernelRecord& record);

// The buffers that a launch may store to, on any way through its code. Nothing, if it may store anywhere.
std::optional<std::vector<Extent>> stored_to(KernelRecord& record, const Arguments& arguments, const MemoryMap& memory);

// Nothing, if no hook has seen the node given.
std::optional<Work> work_of(const GraphKernel& node, const Device& device);

// Whether something that we do not see may write to any buffer.
bool has_unseen_writer(const State& state);

// Adds the user's line at a site, if that is known.
void add_site(Finding& finding, std::string text, const Site& site);
// Where the buffer was allocated and filled.
void add_buffer_sites(Finding& finding, const NeverWritten& left, const Locate& locate);

// Whether its instrumented copy leaves a shared access to the dry run.
bool leaves_shared_accesses(KernelRecord& record);
// Whether its instrumented copy could not follow one of its pointers from memory.
bool loses_pointers(KernelRecord& record);

}  // namespace launchcheck
