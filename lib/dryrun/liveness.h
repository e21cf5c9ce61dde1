#pragma once

#include "dryrun/program.h"

namespace launchcheck::ptx {

// The indices on which something that the kernel does depends. A read whose value goes nowhere does not count.
AxisUse axis_use(const Program& program);

// Whether it reads gridDim on an axis, as a grid-stride loop does.
bool reads_grid_size(const Program& program, Axis axis);

}  // namespace launchcheck::ptx
