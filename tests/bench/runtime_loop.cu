// Prints the nanoseconds that an empty launch takes through the runtime: the tenth percentile of many short batches,
// each small enough for the launch queue to hold. Whatever else the machine does only ever adds to a batch.

#include <cstdio>

#include "timing.h"

__global__ void empty(int /*index*/) {}

int main() {
    std::vector<double> batches;
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);
    while (std::chrono::steady_clock::now() < end || batches.size() < 20) {
        batches.push_back(time_each(500, [](int i) { empty<<<1, 32>>>(i); }));
        if (cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess) return 1;
    }
    std::printf("%f\n", percentile(batches, 10));
}
