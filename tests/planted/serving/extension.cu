// An extension's kernels, behind a C interface so that it builds in seconds.
#include <cstdint>

__global__ void store_keys_kernel(const float* keys, float* cache, const int64_t* slots, int width) {
    cache[slots[blockIdx.x] * width + threadIdx.x] = keys[blockIdx.x * width + threadIdx.x];
}

extern "C" void store_keys(float* keys, float* cache, int64_t* slots, int tokens, int width, cudaStream_t stream) {
    store_keys_kernel<<<tokens, width, 0, stream>>>(keys, cache, slots, width);
}
