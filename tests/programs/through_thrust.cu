// A refused launch deep inside Thrust: the legacy stream may not be used while a blocking stream captures.

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <exception>

struct Nothing {
    __device__ void operator()(int /*index*/) const {}
};

int main() {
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
