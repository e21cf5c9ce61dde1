// Another preloaded library, which wraps a launch of the runtime. Unlike the runtime's, its symbol has no version.

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstdio>

extern "C" [[gnu::visibility("default")]] cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config,
                                                                          const void* func, void** args) {
    std::puts("wrapped");
    return reinterpret_cast<decltype(cudaLaunchKernelExC)*>(dlsym(RTLD_NEXT, "cudaLaunchKernelExC"))(config, func,
                                                                                                     args);
}
