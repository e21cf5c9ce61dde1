#pragma once

#include "dryrun/turn.h"

namespace launchcheck::ptx {

// Says whether a calculated result is still linear in the thread's and the block's index. A linear one of 32 bits keeps
// what overflows, so it shows where it is widened or compared whether it has wrapped.
void follow_index(const Turn& turn, const Value& a, const Value& b, const Value& c, Value& result);

}  // namespace launchcheck::ptx
