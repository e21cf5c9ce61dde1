// Kernels whose launches in support/silent_cases.h are legal but wrong, each beside its corrected version.

extern "C" {

__global__ void unchecked_product(float* out, int /*rows*/, int columns) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    const int column = blockIdx.y * blockDim.y + threadIdx.y;
    out[row * columns + column] = row;  // @unchecked_product
}

__global__ void checked_product(float* out, int rows, int columns) {
    const int row = blockIdx.x * blockDim.x + threadIdx.x;
    const int column = blockIdx.y * blockDim.y + threadIdx.y;
    if (row < rows && column < columns) out[row * columns + column] = row;
}

__global__ void cells(float* out, int rows, int lanes) {
    [[maybe_unused]] const int x = blockIdx.x * blockDim.x + threadIdx.x;
    const int y = blockIdx.y * blockDim.y + threadIdx.y;
    const int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (y < rows && threadIdx.x < lanes) out[(z * rows + y) * lanes + threadIdx.x] = 1;
}

__global__ void barrier_for_some(float* out, int waiting) {
    __shared__ float lanes[512];
    lanes[threadIdx.x] = threadIdx.x;
    if (threadIdx.x < waiting) __syncthreads();  // @barrier_for_some
    out[threadIdx.x] = lanes[511 - threadIdx.x];
}

__global__ void exit_before_barrier(float* out, int count) {
    __shared__ float lanes[512];
    if (threadIdx.x >= count) return;
    lanes[threadIdx.x] = threadIdx.x;
    __syncthreads();  // @exit_before_barrier
    out[threadIdx.x] = lanes[count - 1 - threadIdx.x];
}

__global__ void add_matrices(float* sum, const float* a, int n) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x;
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column < n && row < n) sum[row * n + column] = a[row * n + column] + 1;  // @add_matrices
}

__global__ void scale(float* data, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] *= 2;  // @scale
}

__global__ void scale_from(float* data, int first, int n) {
    const int i = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] *= 2;
}

__global__ void one_too_many(float* data, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n) data[i] = 0;  // @one_too_many
}

__global__ void shared_by_block(int* out, int side) {
    __shared__ int sh[64];
    sh[blockIdx.x * side + threadIdx.x + side] = threadIdx.x;  // @shared_by_block
    __syncthreads();
    out[blockIdx.x * side + threadIdx.x] = sh[threadIdx.x];
}

__global__ void shared_by_thread(int* out, int side) {
    __shared__ int sh[64];
    sh[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[blockIdx.x * side + threadIdx.x] = sh[side - 1 - threadIdx.x];
}

__global__ void reverse(float* data) {
    extern __shared__ float held[];
    held[threadIdx.x] = data[threadIdx.x];  // @reverse
    __syncthreads();
    data[threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
}

__global__ void narrow_index(int* seen, int billions) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < billions * 1000000000LL) seen[i & 1023] = 1;
}

__global__ void wide_index(int* seen, int billions) {
    const long long i = static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < billions * 1000000000LL) seen[i & 1023] = 1;
}

__global__ void packed_id(unsigned* last, unsigned least) {
    const unsigned id = (blockIdx.x << 20) + (blockIdx.y << 8) + threadIdx.x;
    if (id >= least) *last = id;
}
}
