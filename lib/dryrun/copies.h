// cp.async and its kin.

#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

void start_copy(const Turn& turn);
void commit_copies(const Turn& turn);
void await_copies(const Turn& turn);

// All that these lanes have started.
void finish_copies(Machine& machine, Warp& warp, Lanes lanes);

// It is held against its bounds, but its order against other accesses is not judged.
void copy_in_bulk(const Turn& turn);

}  // namespace launchcheck::ptx
