// Kernels whose addresses and branches depend on data. Whether each is right depends on that data.

#define KERNEL extern "C" __global__ void

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

KERNEL gather(const int* table, const int* ids, int* out) { out[thread()] = table[ids[thread()]]; }  // @gather
KERNEL gather_rows(const int* table, const int* ids, int* out) {
    out[thread()] = table[ids[blockIdx.x] * int(blockDim.x) + int(threadIdx.x)];
}
KERNEL gather_twice(const int* table, const int* inner, const int* ids, int* out) {
    out[thread()] = table[inner[ids[thread()]]];
}
KERNEL gather_through_shared(const int* table, const int* ids, int* out) {
    __shared__ int staged[32];
    staged[threadIdx.x] = ids[thread()];
    __syncthreads();
    out[thread()] = table[__shfl_xor_sync(~0U, staged[31 - threadIdx.x], 1)];
}
KERNEL scatter_through_shared(const int* slots, int* out) {
    __shared__ int* places[32];
    places[threadIdx.x] = out + slots[threadIdx.x];
    __syncthreads();
    *places[31 - threadIdx.x] = 1;
}
// Only the first `count` ids are read, and the rest are 0.
KERNEL gather_through_copy(const int* table, const int* ids, int* out, int count) {
    __shared__ alignas(8) int staged[64];
    const auto to = static_cast<unsigned>(__cvta_generic_to_shared(&staged[2 * threadIdx.x]));
    const int bytes = 4 * min(2, max(0, count - 2 * int(threadIdx.x)));
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2; cp.async.wait_all;" ::"r"(to),
                 "l"(&ids[2 * threadIdx.x]), "r"(bytes)
                 : "memory");
    __syncthreads();
    out[threadIdx.x] = table[staged[63 - threadIdx.x]];
}
KERNEL gather_in_place(const int* table, int* ids) { ids[thread()] = table[ids[thread()]]; }
KERNEL gather_by_bytes(const int* table, const signed char* ids, int* out) { out[thread()] = table[ids[thread()]]; }
KERNEL gather_volatile(const int* table, const volatile int* ids, int* out) { out[thread()] = table[ids[thread()]]; }

__constant__ int order[32];
KERNEL gather_by_constant(const int* table, int* out) { out[threadIdx.x] = table[order[threadIdx.x]]; }

KERNEL up_to_count(const int* count, int* out) {
    if (thread() < *count) out[thread()] = 1;
}

KERNEL sum_rows(const int* starts, const int* values, int* out) {
    int sum = 0;
    for (int i = starts[thread()]; i < starts[thread() + 1]; ++i) sum += values[i];
    out[thread()] = sum;
}

KERNEL clear_groups(int* const* groups, const int* sizes) {
    for (int i = threadIdx.x; i < sizes[blockIdx.x]; i += blockDim.x) groups[blockIdx.x][i] = 0;
}

KERNEL clear_by_distances(int* base, const long* distances) { base[distances[blockIdx.x] + threadIdx.x] = 0; }

// Each group is given by its start and its end.
KERNEL last_of_groups(const int* const* ends, int* out) {
    out[blockIdx.x] = *ends[2 * blockIdx.x] + ends[2 * blockIdx.x + 1][-1];
}

// Each block reads what its neighbour writes, if the two buffers overlap.
KERNEL move_by_pointers(int* const* pointers) { pointers[1][thread()] = pointers[0][thread()]; }

KERNEL count_plainly(const int* keys, int* counts) { counts[keys[thread()]] += 1; }
KERNEL count_atomically(const int* keys, int* counts) { atomicAdd(&counts[keys[thread()]], 1); }
KERNEL scatter(const int* slots, const int* values, int* out) { out[slots[thread()]] = values[thread()]; }
KERNEL set_flags(const int* keys, int* flags) { flags[keys[thread()]] = 1; }
KERNEL set_levels(const int* keys, int* levels) {
    if (levels[keys[thread()]] == 0) levels[keys[thread()]] = 1;
}
KERNEL test_then_raise(const int* values, int* most) {
    if (*most < values[thread()]) atomicMax(most, values[thread()]);
}

// The slots past the length are multiplied by 0.
KERNEL weigh_tile(const int* length, const float* weights, float* out) {
    __shared__ float tile[32];
    if (threadIdx.x < *length) tile[threadIdx.x] = 1;
    __syncthreads();
    out[threadIdx.x] = tile[31 - threadIdx.x] * weights[threadIdx.x];
}

// In these four, the id that is used is never the one that was there before the launch.
KERNEL mend_own_id(const int* table, int* ids, const int* places, int* out) {
    ids[thread()] = 0;
    out[thread()] = table[ids[places[thread()]]];
}
KERNEL mend_behind_barrier(const int* table, int* ids, int* out) {
    ids[31 - threadIdx.x] = 0;
    __syncthreads();
    out[threadIdx.x] = table[ids[threadIdx.x]];
}
KERNEL mend_in_long_loop(const int* table, int* ids, int* out, int count) {
    for (int i = 0; i < count; ++i) ids[i] = 0;
    out[0] = table[ids[count / 2]];
}
KERNEL mend_behind_flag(const int* table, int* ids, int* flag, int* out) {
    if (blockIdx.x == 0) {
        ids[0] = 0;
        __threadfence();
        atomicExch(flag, 1);
    }
    while (atomicAdd(flag, 0) == 0) {
    }
    __threadfence();
    out[blockIdx.x] = table[ids[0]];
}

// Another block may or may not have mended the id.
KERNEL mend_in_a_race(const int* table, int* ids, int* out) {
    if (blockIdx.x == 1) ids[0] = 0;
    if (blockIdx.x == 0) out[0] = table[ids[0]];
}

// The fake driver knows a kernel that faults by its name.
KERNEL fault_by_index(const int* ids, int is_wrong, int* out) { out[ids[threadIdx.x]] = is_wrong; }
