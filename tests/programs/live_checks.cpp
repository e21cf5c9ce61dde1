// Asks the library about seeded launches of live kernels, makes each, and fails where the driver disagrees.

#include <random>

#include "driver_setup.h"
#include "launchcheck/launchcheck.h"

int main() {
    use_device();
    auto* const module = load_module(TEST_FILES "/images/limits.fatbin");
    std::mt19937 random{1};
    const auto one_of = [&](std::initializer_list<unsigned> values) {
        return values.begin()[random() % values.size()];
    };
    int refused = 0;
    int wrong = 0;
    constexpr int launches_each = 300;
    for (const auto* name : {"plain", "bounds200", "registers80"}) {
        auto* const function = function_of(module, name);
        const auto kernel = launchcheck::Kernel::live(function);
        for (int i = 0; i < launches_each; ++i) {
            if (i == launches_each / 2)
                require(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 100000));
            const auto largest = kernel.largest_block();
            const launchcheck::Launch launch{{one_of({0, 1, 1, 132, 300})},
                                             one_of({32, largest, largest + 1}),
                                             one_of({0, 0, 49152, 49153, 100000, 100001}),
                                             {},
                                             random() % 3 == 0};
            const auto verdict = kernel.check(launch);
            const auto shared = static_cast<unsigned>(launch.shared);
            const int result = launch.cooperative
                                   ? cuLaunchCooperativeKernel(function, launch.grid.x, 1, 1, launch.block.x, 1, 1,
                                                               shared, nullptr, null_argument())
                                   : cuLaunchKernel(function, launch.grid.x, 1, 1, launch.block.x, 1, 1, shared,
                                                    nullptr, null_argument(), nullptr);
            refused += result != 0 ? 1 : 0;
            if (result == verdict.cuda_error && (result == 0 || !verdict.findings.empty())) continue;
            ++wrong;
            std::printf("%s<<<%u, %u, %u>>>: %d, not %d\n", name, launch.grid.x, launch.block.x, shared, result,
                        verdict.cuda_error);
        }
    }
    require(cuCtxSynchronize());
    std::printf("%d launches, %d refused, %d misjudged\n", 3 * launches_each, refused, wrong);
    return wrong == 0 && refused > 0 ? 0 : 1;
}
