#pragma once

#include "dryrun/machine.h"

namespace launchcheck::ptx {

// Sets up a block and the rest of its cluster, or for a probe its first warp. False if the steps do not suffice for
// that.
bool start_blocks(Machine& machine, Dim3 block, bool is_probe);

}  // namespace launchcheck::ptx
