// An extension whose one function is bound by pybind11, and launches a kernel.

#include <tuple>

#include "torch_core.h"

extern "C" void PyInit_extension() {}  // NOLINT(readability-identifier-naming)

// `arguments` are Python's objects, or null. The function makes the tensor `made`, unless that is null.
extern "C" bool fake_bound_function(const std::array<void*, 2>& arguments, void* made, int (*launch)(...),
                                    const std::array<std::uint64_t, 11>& words) {
    std::array<Handle, 2> casters;
    for (std::size_t i = 0; i < casters.size(); ++i) {
        if (arguments.at(i)) load_tensor(&casters.at(i), arguments.at(i), true);
    }
    const auto result = made ? zeros_like(made) : Handle{};
    return std::apply(launch, words) == 0;
}
