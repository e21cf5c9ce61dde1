// For each byte that it reads, prints the nanoseconds that an empty launch takes through the runtime. With
// WITH_BUFFERS set, the kernel takes three pointers.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "timing.h"

__global__ void empty(int /*index*/) {}
__global__ void adds(const int* a, const int* b, int* sum) { *sum = *a + *b; }

// What CUPTI costs by itself: a subscriber to launches that does nothing.
bool subscribe_idly() {
    void* const cupti = dlopen(("libcupti.so." + std::to_string(CUDART_VERSION / 1000)).c_str(), RTLD_NOW);
    if (!cupti) return false;
    const auto subscribe = reinterpret_cast<int (*)(void**, void (*)(), void*)>(dlsym(cupti, "cuptiSubscribe"));
    const auto enable = reinterpret_cast<int (*)(int, void*, int, int)>(dlsym(cupti, "cuptiEnableCallback"));
    const int runtime_domain = 2;
    const int launch_kernel = 211;
    void* subscriber = nullptr;
    return subscribe(
               &subscriber, [] {}, nullptr) == 0 &&
           enable(1, subscriber, runtime_domain, launch_kernel) == 0;
}

int main() {
    if (std::getenv("IDLE_CUPTI") && !subscribe_idly()) return 1;
    const bool has_buffers = std::getenv("WITH_BUFFERS");
    int* buffers[3]{};
    for (auto& each : buffers) cudaMalloc(&each, sizeof(int));
    const auto launch = [&](int i) {
        has_buffers ? adds<<<1, 32>>>(buffers[0], buffers[1], buffers[2]) : empty<<<1, 32>>>(i);
    };
    while (std::getchar() != EOF) {
        // Each batch is small enough for the launch queue to hold. The median leaves out the first, which is cold.
        std::vector<double> batches(5);
        for (auto& batch : batches) {
            batch = time_each(200, launch);
            if (cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess) return 1;
        }
        std::printf("%f\n", median(batches));
        std::fflush(stdout);
    }
}
