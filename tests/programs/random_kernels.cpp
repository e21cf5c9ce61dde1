// random_kernels FIRST END: runs the random kernel of each of these seeds on the GPU, and prints its answers.

#include "support/random_kernels.h"

#include <array>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "driver_setup.h"

using namespace launchcheck::testing;

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    use_device();
    std::vector<std::uint32_t> results(random_results);
    const auto bytes = results.size() * sizeof results[0];
    auto out = allocate(bytes);
    for (auto seed = static_cast<unsigned>(std::stoul(argv[1])); seed < std::stoul(argv[2]); ++seed) {
        CUmodule module = nullptr;
        // The optimiser of CUDA 13.0 gets about one of these kernels in 500 wrong, such as by dropping a shift by 70.
        auto option = CU_JIT_OPTIMIZATION_LEVEL;
        void* level = nullptr;
        require(cuModuleLoadDataEx(&module, random_kernel(seed).c_str(), 1, &option, &level));
        require(cuMemsetD8(out, 0, bytes));
        std::array<void*, 2> arguments{&out, &seed};
        const auto& [grid, block] = std::pair{random_launch.grid, random_launch.block};
        require(cuLaunchKernel(function_of(module, "random"), grid.x, grid.y, 1, block.x, block.y, 1, 0, nullptr,
                               arguments.data(), nullptr));
        require(cuMemcpyDtoH(results.data(), out, bytes));
        require(cuModuleUnload(module));
        std::fputs(answer_line(seed, results).c_str(), stdout);
    }
}
