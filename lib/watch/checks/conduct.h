// What a kernel's code may do to other work, on any way through it.

#pragma once

#include <optional>
#include <vector>

#include "watch/checks/subjects.h"

namespace launchcheck {

// Null for a graph, or for a kernel that is no longer known.
std::shared_ptr<KernelRecord> record_of(const State& state, const LoggedLaunch& launch);

// Whether dry runs can tell what its launches touch. They do that only for the user's own kernels.
bool has_footprints(const Step& step, KernelRecord& record);

// Whether it may wait for a value in memory, or set one that something else waits for.
bool may_use_flags(const Step& step, KernelRecord& record);

// The buffers that a launch may store to. Nothing, if it may store anywhere.
std::optional<std::vector<Extent>> stored_to(const Step& step, KernelRecord& record, const Arguments& arguments);

}  // namespace launchcheck
