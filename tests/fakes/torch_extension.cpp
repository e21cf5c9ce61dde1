// An extension whose one function is bound by pybind11, and launches a kernel.

#include <tuple>

#include "torch_core.h"

namespace {

using Objects = std::array<void*, 2>;
using Words = std::array<std::uint64_t, 11>;

// `arguments` are Python's objects, or null. The function makes the tensor `made`, unless that is null.
int dispatcher(const Objects& arguments, void* made, int (*launch)(...), const Words& words) {
    std::array<Handle, 2> casters;
    for (std::size_t i = 0; i < casters.size(); ++i) {
        if (arguments.at(i)) load_tensor(&casters.at(i), arguments.at(i), true);
    }
    const auto result = made ? zeros_like(made) : Handle{};
    return std::apply(launch, words);
}

struct Method {
    const char* name = "launch";
    decltype(&dispatcher) function = dispatcher;
    int flags = 3;
    const char* documentation = nullptr;
};

auto& method = *new Method;

}  // namespace

extern "C" {

void* PyCFunction_NewEx(Method* method, void* self, void* module);

void PyInit_extension() { PyCFunction_NewEx(&method, nullptr, nullptr); }

int fake_bound_function(const Objects& arguments, void* made, int (*launch)(...), const Words& words) {
    return method.function(arguments, made, launch, words);
}

}  // extern "C"
