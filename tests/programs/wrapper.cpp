// Another preloaded library that wraps a launch, as schedulers and tracers do.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>

extern "C" [[gnu::visibility("default")]] CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                                                  unsigned grid_z, unsigned block_x, unsigned block_y,
                                                                  unsigned block_z, unsigned shared, CUstream stream,
                                                                  void** parameters, void** extra) {
    std::puts("wrapped");
    auto* const real =
        reinterpret_cast<decltype(cuLaunchKernel)*>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
    return real(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters, extra);
}
