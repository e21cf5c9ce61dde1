// Kernels whose right fix depends on what their code has already.

#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define ROW (blockIdx.y * blockDim.y + threadIdx.y)

__global__ void unchecked(float* x, int /*n*/) { x[ID] = 1; }

__global__ void checks_only_its_data(float* x, const float* y) {
    if (y[threadIdx.x] > 0) x[0] = 2;
    x[ID] = 1;
}

__global__ void loops_within_a_row(float* x, int width) {
    for (int k = 0; k < width; ++k) x[ID * width + k] = 1;
}

__global__ void one_too_many(float* x, int n) {
    if (ID <= n) x[ID] = 1;
}

__global__ void returns_early(float* x, int n) {
    if (ID >= n) return;
    x[ID + 1] = 1;
}

__global__ void strides(float* x, int n) {
    for (int i = ID; i <= n; i += gridDim.x * blockDim.x) x[i] = 1;
}

__global__ void looks_back(float* x, const float* y, int n) {
    if (const int i = ID; i < n) x[i] = y[i - 1];
}

__global__ void checks_columns(float* x, int width) {
    if (ID < width) x[ROW * width + ID] = 1;
}

__global__ void doubles(double* x, int n) {
    if (ID < n) x[ID] = 1;
}

__global__ void matrix(float* x, int width, int height) {
    if (ID < width && ROW < height) x[ROW * width + ID] = 1;
}

__noinline__ __device__ void put(float* x, int i) { x[i] = 1; }

__global__ void checks_before_a_call(float* x, int n) {
    if (ID <= n) put(x, ID);
}

__global__ void block_for_each_row(float* x, int width) {
    for (int k = threadIdx.x; k < width; k += blockDim.x) x[blockIdx.x * width + k] = 1;
}

__global__ void thread_for_each_column(float* x, int width) { x[blockIdx.x * width + threadIdx.x] = 1; }

__global__ void within_one_block(float* x) { x[threadIdx.x] = 1; }

__global__ void sorts_its_row(float* x, int width) {
    __shared__ float row[2048];
    const int t = threadIdx.x;
    row[t] = x[blockIdx.x * width + t];
    for (int round = 0; round < width; ++round) {
        __syncthreads();
        if (t % 2 == round % 2 && t + 1 < width && row[t] > row[t + 1]) {
            const float larger = row[t];
            row[t] = row[t + 1];
            row[t + 1] = larger;
        }
    }
    __syncthreads();
    x[blockIdx.x * width + t] = row[t];
}

__global__ void fills_bytes(char* bytes, size_t count) {
    if (const auto i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count) bytes[i] = 1;
}

__global__ void strides_over_bytes(char* bytes, size_t count) {
    const auto stride = size_t{gridDim.x} * blockDim.x;
    for (auto i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) bytes[i] = 1;
}
