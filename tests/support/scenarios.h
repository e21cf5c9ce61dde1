#pragma once

// The right answers for the programs of mistakes. They are the same on the fake driver and on a GPU.

#include "support/command.h"

namespace launchcheck::testing {

// `path` is a build of runtime_mistakes.cu, with its kind of runtime in its name: static or shared, and 12 or 13.
void check_runtime_mistakes(const std::string& path, const Words& environment);

void check_driver_mistakes(const Words& environment);

// The probes find the limits of an H100 or H200.
void check_probes_find_hopper(const Words& environment);

}  // namespace launchcheck::testing
