// Launches that are all good on an H100, for --also-on and --stats.

#include "driver_setup.h"

namespace {

void launch(CUfunction function, unsigned rows, unsigned threads, unsigned shared) {
    if (shared > 0) require(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 200000));
    require(cuLaunchKernel(function, 1, rows, 1, threads, 1, 1, shared, nullptr, null_argument(), nullptr));
}

}  // namespace

int main() {
    use_device();
    auto* const module = load_module(TEST_FILES "/images/other_devices.fatbin");
    for (const unsigned shared : {65536, 120000, 120000, 120000}) launch(function_of(module, "plain"), 1, 1, shared);
    launch(function_of(module, "hungrier_before_hopper"), 1, 1024, 0);
    for (unsigned step = 1; step <= 1000; ++step) launch(function_of(module, "registers80"), 60 * step, 64, 0);

    CUmodule compiled = nullptr;
    require(
        cuModuleLoadData(&compiled, ".version 7.8\n.target sm_90\n.address_size 64\n.entry at_run_time() { ret; }"));
    launch(function_of(compiled, "at_run_time"), 1, 1024, 110000);
    return cuCtxSynchronize();
}
