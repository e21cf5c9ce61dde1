// Kernels that hang, or overflow their stack.

// A kernel that is meant to hang ends itself after so many milliseconds.
struct Patience {
    long long end;

    __device__ explicit Patience(int milliseconds) : end{clock64() + milliseconds * 2'000'000LL} {}
    __device__ bool lasts() const { return clock64() < end; }
};

__device__ __noinline__ int descend(volatile int* above, int depth) {
    volatile int here = *above + 1;
    return depth == 0 ? here : descend(&here, depth - 1) ^ here;
}

extern "C" {

__global__ void innocent(int* /*data*/, int /*number*/) {}

__global__ void hang_by_grid(volatile int* arrived, int milliseconds) {
    const Patience patience{milliseconds};
    if (threadIdx.x == 0) {
        atomicAdd(const_cast<int*>(arrived), 1);
        while (*arrived < gridDim.x && patience.lasts()) __nanosleep(1000);  // @polls
    }
    __syncthreads();
}

__global__ void hang_by_time(int* /*data*/, int milliseconds) {
    for (const Patience patience{milliseconds}; patience.lasts();) {
    }
}

__global__ void hang_by_barrier(int* data, int milliseconds) {
    if (threadIdx.x < 64) __syncthreads();
    data[blockIdx.x * blockDim.x + threadIdx.x] = 1;
    if (blockIdx.x == 0) return;
    for (const Patience patience{milliseconds}; patience.lasts();) {
    }
}

__global__ void fault_by_recursion(int* data, int depth) { data[1] = descend(data, depth); }
}
