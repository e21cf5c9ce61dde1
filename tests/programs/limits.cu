// Kernels whose limits differ. Each returns at once when its pointer is null.

#include "hold_registers.h"

template <int Bytes>
__device__ __forceinline__ void hold_shared(float* data) {
    __shared__ char held[Bytes];
    if (!data) return;
    held[static_cast<int>(data[1])] = data[0];
    __syncthreads();
    data[0] = held[static_cast<int>(data[2])];
}

extern "C" {
// clang-format off
__global__ void plain(float* data) { if (data) *data = 1; }
__global__ void __maxnreg__(41) registers41(float* data) { hold_registers<49>(data); }
__global__ void __maxnreg__(80) registers80(float* data) { hold_registers<88>(data); }
__global__ void __maxnreg__(150) registers150(float* data) { hold_registers<158>(data); }
__global__ void __launch_bounds__(200) bounds200(float* data) { if (data) *data = 1; }
__global__ void static1000(float* data) { hold_shared<1000>(data); }
__global__ void static40000(float* data) { hold_shared<40000>(data); }
__global__ void barriers9(float* data) { if (data) asm volatile("bar.sync 8, 32;"); }
__global__ void mixed_parameters(float* data, char a, double b, short c) { if (data) *data = a + b + c; }
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
__global__ void __launch_bounds__(512, 1, 6) max_cluster6(float* data) { if (data) *data = 1; }
__global__ void __cluster_dims__(4, 1, 1) cluster4(float* data) { if (data) *data = 1; }
__global__ void __cluster_dims__(3, 2, 2) cluster3x2x2(float* data) { if (data) *data = 1; }
#if __CUDACC_VER_MAJOR__ >= 13
__global__ void __block_size__((64, 1, 1), (2, 1, 1)) block_size64(float* data) { if (data) *data = 1; }
#endif
#endif
// clang-format on
}

// More than 4 KiB of parameters are described in another way.
struct Large {
    char bytes[5000];
};

namespace named {
template <class Value>
__global__ void scale(Value* data, Large large) {
    if (data) *data *= large.bytes[0];
}
template __global__ void scale(float*, Large);
template __global__ void scale(int*, Large);
}  // namespace named
