// Kernels that run on an H100, and whose launches in other_devices.cpp would not run everywhere.

#include "hold_registers.h"

// clang-format off
extern "C" {
__global__ void plain(float* data) { if (data) *data = 1; }
__global__ void __maxnreg__(80) registers80(float* data) { hold_registers<88>(data ? data + blockIdx.y * 8192 : data); }
#if __CUDA_ARCH__ < 900
__global__ void __maxnreg__(80) hungrier_before_hopper(float* data) { hold_registers<88>(data); }
#else
__global__ void hungrier_before_hopper(float* data) { if (data) data[threadIdx.x] = 1; }
#endif
}
// clang-format on
