// cp.async and its kin.

#pragma once

#include "dryrun/engine/execution_context.h"

namespace launchcheck::ptx {

void start_copy(const ExecutionContext& context);
void commit_copies(const ExecutionContext& context);
void await_copies(const ExecutionContext& context);

// All that these lanes have started.
void finish_copies(Machine& machine, Warp& warp, Lanes lanes);

// It is held against its bounds, but its order against other accesses is not judged.
void copy_in_bulk(const ExecutionContext& context);

}  // namespace launchcheck::ptx
