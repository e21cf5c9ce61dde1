#pragma once

// Needs more than `Count` registers, unless its pointer is null.
template <int Count>
__device__ __forceinline__ void hold_registers(float* data) {
    if (!data) return;
    float held[Count];
#pragma unroll
    for (int i = 0; i < Count; ++i) held[i] = data[i * 64 + threadIdx.x];
    for (int round = 0; round < static_cast<int>(data[0]); ++round) {
#pragma unroll
        for (int i = 0; i < Count; ++i) held[i] = held[i] * held[(i + 7) % Count] + 1;
    }
#pragma unroll
    for (int i = 0; i < Count; ++i) data[i * 64 + threadIdx.x] = held[i];
}
