// What Python knows of the launch that this thread is in. Two of the functions may take the GIL, so the caller holds no
// lock.

#pragma once

#include <optional>
#include <string>

#include "model/arguments.h"
#include "model/facts.h"

namespace launchcheck {

struct PythonLaunch {
    GivenValues given;
    std::string source;      // The file that has the kernel, if Python has it.
    std::string ptx_remedy;  // How to get PTX in this framework's terms.
};

// Nothing, unless Triton, Numba, a RawKernel or torch.ops makes the launch.
std::optional<PythonLaunch> python_launch(const Arguments& arguments);

// Takes no lock, and runs nothing in the interpreter.
Language language_of_launch();

// Has the framework compile the kernel again, and changes nothing that runs. For CuPy the result is empty, since
// our hooks on NVRTC get the PTX.
std::string ptx_from_python();

}  // namespace launchcheck
