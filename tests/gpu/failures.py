"""Real failures in Python libraries. The first argument names one; "@name" marks its line."""

import sys


def pytorch():
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    query = torch.zeros(70000, 1, 8, 16, dtype=torch.half, device="cuda")
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        torch.nn.functional.scaled_dot_product_attention(query, query, query)  # @pytorch


def triton():
    import torch
    from triton_kernels import add

    data = torch.zeros(16, device="cuda")
    add[(1, 70000)](data, data, data, 16, block=16)  # @triton


def cupy():
    import cupy

    kernel = cupy.RawKernel('extern "C" __global__ void fill(int n) {}', "fill")
    kernel((1,), (33, 32), (1,))  # @cupy


def numba_cuda():
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda still asks for it.
    from numba import cuda

    return cuda


def numba():
    cuda = numba_cuda()

    @cuda.jit
    def fill(n):
        pass

    fill[1, (33, 32)](1)  # @numba


def numba_race():
    import numpy

    cuda = numba_cuda()

    @cuda.jit(lineinfo=True)
    def reverse(data, waits):
        cell = cuda.shared.array(128, numpy.float32)
        cell[cuda.threadIdx.x] = data[cuda.grid(1)]
        if waits:
            cuda.syncthreads()
        data[cuda.grid(1)] = cell[127 - cuda.threadIdx.x]

    data = cuda.to_device(numpy.zeros(512, numpy.float32))
    reverse[4, 128](data, True)
    reverse[4, 128](data, False)  # @numba_race


def index_out_of_range():
    import torch

    table = torch.zeros(10, device="cuda")
    index = torch.tensor([1, 10], device="cuda")
    for _ in range(3):
        table[index[:1]].sum()
    picked = table[index]  # @index_out_of_range
    for _ in range(20):
        picked = picked * 2 + 1
    print(picked)


def forked():
    import os

    import cupy

    cupy.cuda.runtime.getDeviceCount()  # @the_check
    if os.fork() != 0:
        os.wait()
        return
    cupy.zeros((3, 3))  # @forked


def escape():
    import cupy

    data = cupy.zeros(8)
    data += 1
    stream = cupy.cuda.Stream(non_blocking=True)
    stream.begin_capture()
    data += 1  # @escape
    stream.end_capture()


def triton_unmasked():
    import torch
    from triton_kernels import add, add_unchecked

    data = torch.zeros(1000, device="cuda")
    add[(4,)](data, data, data, 1000, block=256)
    add_unchecked[(4,)](data, data, data, 1000, block=256)  # @triton_unmasked


def extension_unchecked():
    import torch
    from torch.utils.cpp_extension import load_inline

    source = """
    __global__ void fill_checked(float* data, int n) {
        if (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n) data[i] = 1;
    }
    __global__ void fill_unchecked(float* data, int n) { data[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
    void fill(long data, int n, bool checks) {
        (checks ? fill_checked : fill_unchecked)<<<(n + 255) / 256, 256>>>((float*)data, n);
    }
    """
    binding = """
    #include <pybind11/pybind11.h>
    void fill(long, int, bool);
    PYBIND11_MODULE(filler, module) { module.def("fill", fill); }
    """
    extension = load_inline("filler", binding, source, extra_cuda_cflags=["-lineinfo"], no_implicit_headers=True)
    data = torch.zeros(1000, device="cuda")
    extension.fill(data.data_ptr(), 1000, True)
    extension.fill(data.data_ptr(), 1000, False)  # @extension_unchecked


try:
    globals()[sys.argv[1]]()
except Exception as error:
    print(type(error).__name__, str(error).splitlines()[0])
