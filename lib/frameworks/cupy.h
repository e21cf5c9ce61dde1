#pragma once

#include <array>

#include "frameworks/interpreter.h"
#include "frameworks/providers.h"

namespace launchcheck {

// For each extension module that Python is about to start, under the GIL. Once enough of CuPy is loaded, which is
// before its first array, this begins to tell of the arrays in its pools. It does nothing if CuPy is not as we know it.
void watch_cupy(const void* init_function, const PoolListener& listener);

bool is_cupy_watched();

// The RawKernel that this thread is calling, its arguments and its keywords. Or three nulls.
std::array<PythonObject*, 3> raw_kernel_call();

}  // namespace launchcheck
