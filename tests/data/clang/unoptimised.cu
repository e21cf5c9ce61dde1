#include <__clang_cuda_builtin_vars.h>

struct Span {
    float* data;
    int size;
};

__attribute__((device)) void put(Span span, int index) {
    if (index <= span.size) span.data[index] = 1;
}

extern "C" __attribute__((global)) void k(float* data, int size) {
    put({data, size}, blockIdx.x * blockDim.x + threadIdx.x);
}
