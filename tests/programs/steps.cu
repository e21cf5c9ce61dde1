// Kernels that are right by themselves, for between_launches.cpp and random_streams.cpp.

__device__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" {

__global__ void nothing() {}

__global__ void fill(float* out, int n) {
    if (place() < n) out[place()] = 1;  // @fill
}

__global__ void twice(const float* in, float* out, int n) {
    if (place() < n) out[place()] = 2 * in[place()];  // @twice
}

__global__ void twice_from(float* x, int first, int end) {
    if (first + place() < end) x[first + place()] *= 2;
}

__global__ void fill_from(float* out, int first, int end) {
    if (first + place() < end) out[first + place()] = 1;
}

__global__ void fill_matrix(float* out, int rows, int columns) {
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && place() < columns) out[row * columns + place()] = 1;
}

__global__ void plain_copy(const float* in, float* out, int n) {
    if (place() < n) out[place()] = in[place()];
}

__global__ void tally(float* total) {
    atomicAdd(total, 1.0F);  // @tally
}

__global__ void clear_and_tally(float* total) {
    if (threadIdx.x == 0) *total = 0;
    __syncthreads();
    atomicAdd(total, 1.0F);
}

__global__ void use_scratch(float* scratch, float* out, int n) {
    for (int i = threadIdx.x; i < n; i += blockDim.x) scratch[i] = 1;
    __syncthreads();
    out[threadIdx.x] = 2 * scratch[n / 2 + threadIdx.x];
}

__global__ void fill_through(float* const* buffers, int n) {
    if (place() < n) buffers[0][place()] = 1;
}

__global__ void raise_flag(volatile int* flag) { *flag = 1; }

// It gives up in the end, in case the GPU runs one kernel at a time.
__global__ void await_flag(const volatile int* flag) {
    for (int i = 0; i < 1000000 && *flag == 0; ++i) {
    }
}
}
