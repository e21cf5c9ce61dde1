// Kernels that are built with no PTX. The fake GPU acts them out, by their names.

// The last thread goes `offset` bytes further than the others, with the same instruction.
__device__ __forceinline__ volatile int* place(char* buffer, long long offset) {
    return reinterpret_cast<int*>(buffer + (threadIdx.x == blockDim.x - 1 ? offset : 0));
}

extern "C" __global__ void patched_write(char* buffer, long long offset) { *place(buffer, offset) = 1; }

extern "C" __global__ void patched_read(char* buffer, long long offset) {
    if (*place(buffer, offset) == 12345) __trap();
}

// One instruction stays in the buffer, and another never does.
extern "C" __global__ void patched_apart(char* buffer, long long offset) {
    *reinterpret_cast<volatile int*>(buffer) = 1;
    *reinterpret_cast<volatile int*>(buffer + offset) = 2;
}

extern "C" __global__ void patched_shared(char* /*buffer*/, long long offset) {
    extern __shared__ __align__(16) char tile[];
    *place(tile, offset) = 1;
}

__device__ __noinline__ int depth_of(long long number) {
    return number < 2 ? 1 : depth_of(number / 2) * 3 + depth_of(number / 4096);
}

// With PTX too, the recursion keeps this kernel from being instrumented.
extern "C" __global__ void patched_recursing(char* buffer, long long offset) {
    auto* const target = place(buffer, offset);
    *target = depth_of(offset);  // @store
}

// These touch only the word at the offset.
__device__ __forceinline__ int* word_at(char* buffer, long long offset) {
    return reinterpret_cast<int*>(buffer + offset);
}

extern "C" __global__ void patched_one_store(char* buffer, long long offset) { *word_at(buffer, offset) = 1; }
extern "C" __global__ void patched_one_add(char* buffer, long long offset) { atomicAdd(word_at(buffer, offset), 1); }

extern "C" __global__ void patched_one_load(char* buffer, long long offset) {
    if (*word_at(buffer, offset) == 12345) __trap();
}
