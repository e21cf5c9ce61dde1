// Kernels that fault when they are told to, and others to hide them among.

#include <cassert>

__global__ void fault_by_pointer(int* data, int value) { data[threadIdx.x] = value; }  // @by_pointer

__global__ void optional(int* data, int value) {
    if (data) *data = value;
}

template <int Bytes>
__device__ __forceinline__ void hold_local(char* data) {
    volatile char held[Bytes];
    if (!data) return;
    held[*reinterpret_cast<int*>(data)] = 1;
    data[0] = held[data[4]];
}

extern "C" {

__global__ void busy(int* /*workspace*/, int cycles) {
    for (const auto start = clock64(); clock64() - start < cycles;) {
    }
}

__global__ void fault_by_shared(int* data, int offset) {
    extern __shared__ int tile[];
    tile[threadIdx.x + offset] = offset;  // @by_shared
    __syncthreads();
    *data = tile[1];
}

__global__ void fault_by_assert(int* /*data*/, int fails) {
    assert(!fails || threadIdx.x != 5 || blockIdx.x != 1);
}  // @by_assert

__global__ void fault_by_trap(int* /*data*/, int fails) {
    if (fails && threadIdx.x == 5 && blockIdx.x == 1) __trap();  // @by_trap
}

__global__ void local262144(char* data) { hold_local<262144>(data); }
__global__ void local523376(char* data) { hold_local<523376>(data); }

// It lets its dependent begin, and then waits a while for that to say so. It leaves 2 if it did.
__global__ void primary(volatile int* flag, int cycles) {
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    for (const auto start = clock64(); *flag == 0 && clock64() - start < cycles;) {
    }
    *flag = *flag + 1;
}

__global__ void dependent(volatile int* flag, int /*cycles*/) { *flag = 1; }
}
