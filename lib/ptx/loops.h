#pragma once

#include <vector>

#include "ptx/program.h"

namespace launchcheck::ptx {

// Finds what a dry run must know of each loop to skip some of its iterations. In a kernel that is too large for that,
// no loop can be skipped.
void study_loops(Program& program, const std::vector<bool>& steering);

}  // namespace launchcheck::ptx
