#pragma once

#include "code/program.h"

namespace launchcheck::ptx {

// Correct code touches more bytes than its source names. A compiler widens a load of three elements to four, and an
// atomic on one byte is built from a load and a swap of the whole word. This lowers the `needed` bytes of such
// accesses.
//
// Only an access's end is cut. A buffer begins at a multiple of any vector's size, so no aligned access has just its
// start outside.
void find_used_bytes(Program& program);

}  // namespace launchcheck::ptx
