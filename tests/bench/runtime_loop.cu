// For each byte that it reads, prints the nanoseconds that an empty launch takes through the runtime.

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "timing.h"

__global__ void empty(int /*index*/) {}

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
    while (std::getchar() != EOF) {
        // Each batch is small enough for the launch queue to hold. The median leaves out the first, which is cold.
        std::vector<double> batches(5);
        for (auto& batch : batches) {
            batch = time_each(200, [](int i) { empty<<<1, 32>>>(i); });
            if (cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess) return 1;
        }
        std::printf("%f\n", median(batches));
        std::fflush(stdout);
    }
}
