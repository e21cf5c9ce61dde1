#pragma once

#include <optional>
#include <vector>

#include "model/site.h"
#include "process/modules.h"

namespace launchcheck {

// The module that holds this process's CPython, if it has one.
std::optional<LoadedModule> python_interpreter();

// The calling thread's Python frames, innermost first. Empty unless the interpreter is CPython 3.8 to 3.14 with a GIL.
std::vector<Frame> python_stack(const LoadedModule& interpreter);

}  // namespace launchcheck
