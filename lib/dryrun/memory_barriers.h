// mbarrier. The bytes that one expects are not counted: they come from copies that we do not model, so expecting them
// makes its block's shared memory unknown.

#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

void init_memory_barrier(const Turn& turn);
void arrive_at_memory_barrier(const Turn& turn);

// False if the lanes must still wait. If they do not, their test of the phase has succeeded.
bool pass_memory_barrier(const Turn& turn);

}  // namespace launchcheck::ptx
