// A small program with three common launch mistakes. Like many, it checks no errors, and so exits with 0.

#include "driver_setup.h"

namespace {

// The kernels' code does not matter: CUDA refuses these launches before it starts.
constexpr const char* kernels = R"(
    .version 6.0
    .target sm_50
    .address_size 64
    .entry multiply() { ret; }
    .entry attention() { ret; }
    .entry reduce() { ret; }
)";

}  // namespace

int main() {
    use_device();
    CUmodule module = nullptr;
    require(cuModuleLoadData(&module, kernels));

    cuLaunchKernel(function_of(module, "multiply"), 1, 1, 1, 32, 32, 1, 0, nullptr, nullptr, nullptr);
    cuLaunchKernel(function_of(module, "multiply"), 1, 1, 1, 33, 32, 1, 0, nullptr, nullptr, nullptr);
    cuLaunchKernel(function_of(module, "attention"), 1, 70000, 1, 128, 1, 1, 0, nullptr, nullptr, nullptr);
    cuLaunchKernel(function_of(module, "reduce"), 64, 1, 1, 256, 1, 1, 65536, nullptr, nullptr, nullptr);
    return cuCtxSynchronize();
}
