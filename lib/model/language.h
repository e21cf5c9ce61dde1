#pragma once

#include <cstdint>

namespace launchcheck {

// What a kernel and its launch are written in. A CuPy kernel is CUDA C++ that is launched from Python.
enum class Language : std::uint8_t { cuda, cupy, numba, triton };

}  // namespace launchcheck
