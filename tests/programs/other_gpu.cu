// It is built for sm_80 alone.

#include "scenario.h"

__global__ void scale(float* /*data*/) {}

namespace {

void launch() {
    for (int i = 0; i < 2; ++i) scale<<<1, 32>>>(nullptr);  // @launch
    show(cudaGetLastError());
}

void unused() {
    void* memory = nullptr;
    show(cudaMalloc(&memory, 4));
}

}  // namespace

int main(int argc, char** argv) { return run_scenario(argc, argv, {{"launch", launch}, {"unused", unused}}); }
