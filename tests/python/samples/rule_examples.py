"""What the examples in Python of docs/rules.md take for granted, with the real frameworks."""

import cupy
import torch
import triton
import triton.language as tl

torch.set_default_device("cuda")
source = """extern "C" __global__ void scale(const float* x, float* y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}"""
n = 1000
x, y = cupy.ones(n, cupy.float32), cupy.ones(n, cupy.float32)


@triton.jit
def scale(x, y, a, n):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(y + i, a * tl.load(x + i, i < n), i < n)
