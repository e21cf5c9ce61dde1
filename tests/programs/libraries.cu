// Healthy calls to CUB and Thrust, at sizes on both sides of their tiles. It prints their results.

#include <thrust/device_vector.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <cstdio>
#include <cub/device/device_histogram.cuh>

int main() {
    for (const int size : {1, 255, 1025, 70001, 3000000}) {
        thrust::device_vector<int> keys(size);
        thrust::sequence(keys.rbegin(), keys.rend());
        thrust::sort(keys.begin(), keys.end());
        thrust::device_vector<int> bins(10);
        const auto count = [&](void* scratch, size_t& bytes) {
            cub::DeviceHistogram::HistogramEven(scratch, bytes, keys.data().get(), bins.data().get(), 11, 0, 1000,
                                                size);
        };
        size_t bytes = 0;
        count(nullptr, bytes);
        thrust::device_vector<char> scratch(bytes);
        count(scratch.data().get(), bytes);
        thrust::inclusive_scan(bins.begin(), bins.end(), bins.begin());
        std::printf("%d %d\n", static_cast<int>(thrust::unique(keys.begin(), keys.end()) - keys.begin()),
                    thrust::reduce(bins.begin(), bins.end()));
    }
}
