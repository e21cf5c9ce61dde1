// What Python knows of the launch that this thread is in. Most of the functions may take the GIL, so the caller holds
// no lock.

#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/arguments.h"
#include "model/facts.h"

namespace launchcheck {

struct PythonLaunch {
    GivenValues given;        // The arrays as the framework has them, with no place among the kernel's arguments yet.
    bool is_in_order = true;  // The kernel has them in the same order.

    // With only those arrays that are found among the arguments.
    GivenValues placed(const Arguments& arguments) const;
};

struct PythonKernel : PythonLaunch {
    std::string source;                  // The file that has the kernel, if Python has it.
    std::string ptx_remedy;              // How to get PTX in this framework's terms.
    std::optional<std::size_t> varargs;  // The local variable of the innermost frame that holds the arguments.
};

// Nothing, unless Triton, Numba, a RawKernel, torch.ops or a function that pybind11 has bound makes the launch.
std::optional<PythonKernel> python_launch();

// Describes the launches of one kernel. To run our scripts takes some 80 µs. So where the first launch shows that all
// arrays are PyTorch's tensors in a tuple of the launching frame, later launches are read from there, with no GIL.
class LaunchReader {
public:
    LaunchReader() = default;
    // For within the launch that `first` describes.
    explicit LaunchReader(const PythonKernel& first);

    std::optional<PythonLaunch> read() const;

private:
    const void* code_ = nullptr;  // Of the launching frame. Null if the scripts are needed.
    std::size_t varargs_ = 0;
    bool is_operator_ = false;
    std::map<std::uint32_t, std::string> labels_;  // By the index in the tuple.
};

// Takes no lock, and runs nothing in the interpreter.
Language language_of_launch();

// Has the framework compile the kernel again, and changes nothing that runs. For CuPy the result is empty, since
// our hooks on NVRTC get the PTX.
std::string ptx_from_python();

}  // namespace launchcheck
