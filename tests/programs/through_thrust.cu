// A refused launch deep inside Thrust: the legacy stream may not be used while a blocking stream captures.
// With the argument "ignores" or "clears", a query fails before a good reduction instead.

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/reduce.h>

#include <exception>
#include <string_view>

struct Nothing {
    __device__ void operator()(int /*index*/) const {}
};

int reduce_after_query(bool clears) {
    const thrust::counting_iterator<int> first{0};
    cudaFree(nullptr);
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, 100);  // @the_query
    if (clears) cudaGetLastError();
    try {
        return thrust::reduce(thrust::device, first, first + 1000) == 499500 ? 0 : 1;  // @reduction
    } catch (const std::exception&) {
        return 3;
    }
}

int main(int argc, char** argv) {
    if (argc > 1) return reduce_after_query(argv[1] == std::string_view{"clears"});
    const thrust::counting_iterator<int> first{0};
    thrust::for_each(thrust::device, first, first + 100, Nothing{});
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    try {
        thrust::for_each(thrust::device, first, first + 100, Nothing{});  // @thrust
    } catch (const std::exception&) {
        return 0;
    }
    return 1;
}
