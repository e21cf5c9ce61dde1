#pragma once

#include "ptx/program.h"

namespace launchcheck::ptx {

// Finds whether the kernel takes what it loads and stores for integers or for floating-point numbers. An access's own
// type does not tell, so this goes by the arithmetic on its values. Bits that are taken apart are neither.
void find_number_kinds(Program& program);

// Correct code accesses more bytes than its source names. A compiler widens a load of three elements to four, and an
// atomic on one byte is built from a load and a swap of the whole word. This lowers the `needed` bytes of such
// accesses.
//
// Only an access's end is cut. A buffer begins at a multiple of any vector's size, so no aligned access has just its
// start outside.
void find_used_bytes(Program& program);

// PTX names a new register for nearly every value. A dry run keeps 32 lanes of each, so it lets them share.

// Gives each register's operands their kind.
void classify_registers(Program& program);

// Numbers the registers anew. A temporary's number is free again after its last use, but never for that instruction's
// own result.
void assign_registers(Program& program);

}  // namespace launchcheck::ptx
