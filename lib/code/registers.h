// PTX names a new register for nearly every value. A dry run keeps 32 lanes of each, so it lets them share.

#pragma once

#include "code/program.h"

namespace launchcheck::ptx {

// Gives each register's operands their kind.
void classify_registers(Program& program);

// Numbers the registers anew. A temporary's number is free again after its last use, but never for that instruction's
// own result.
void assign_registers(Program& program);

}  // namespace launchcheck::ptx
