"""tensors.py CASE: mistakes with the real frameworks, each beside launches that are right.

A line that ends in "@CASE" is the one that its finding must point to.
"""

import gc
import sys

SCALE = """extern "C" __global__ void scale(const float* x, float* y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= n - EXCLUDED) y[i] = a * x[i];
}"""


def triton_fill():
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def fill(out, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, 1.0, i < n)  # @store

    return lambda out, n: fill[(1,)](out, n, 1024)  # @overrun


def overrun():
    import torch

    fill, tensors = triton_fill(), [torch.empty(1001, device="cuda") for _ in range(3)]
    fill(tensors[0], 1001)
    fill(tensors[1][1:], 1000)
    fill(tensors[0], 1002)


def captured():
    """Triton refuses what cudaMallocAsync allocates in a capture, so this goes through CuPy."""
    import cupy
    import torch

    scale, graph = cupy.RawKernel(SCALE, "scale", options=("-DEXCLUDED=1",)), torch.cuda.CUDAGraph()
    scale.compile()
    x = torch.ones(1002, device="cuda")
    with torch.cuda.graph(graph), cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):
        y = torch.empty(1001, device="cuda")
        scale((4,), (256,), (x.data_ptr(), y.data_ptr(), cupy.float32(2), 1002))  # @captured
        del y
    graph.replay()


def freed_under_graph():
    import torch

    x, graph = torch.ones(1000, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = (x + 1).sin().cos()
    del y
    graph.replay()
    x = torch.zeros(1000, device="cuda")  # @freed
    graph.replay()  # @freed_under_graph


def backward():
    import torch

    table = torch.zeros(10, 4, device="cuda", requires_grad=True)
    rows = torch.zeros(3, 4, dtype=torch.long, device="cuda")
    total = table.gather(0, rows).sum()
    rows.data += 50
    total.backward()  # @backward
    torch.cuda.synchronize()


def raw_kernel():
    import cupy

    x = cupy.ones(1001, dtype="float32")
    y = cupy.cumsum(x) + cupy.sort(x)
    for excluded in (1, 0):
        scale = cupy.RawKernel(SCALE, "scale", options=(f"-DEXCLUDED={excluded}",))
        scale((4,), (256,), (x, y, cupy.float32(2), 1001))  # @raw_kernel


def freed_under_cupy_graph():
    import cupy

    x, y = cupy.ones(1000, dtype="float32"), cupy.ones(1000, dtype="float32")
    scale = cupy.RawKernel(SCALE, "scale", options=("-DEXCLUDED=1",))
    scale.compile()
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        scale((4,), (256,), (x, y, cupy.float32(2), 1000))
        graph = stream.end_capture()
        graph.launch()
        del x
        gc.collect()
        graph.launch()  # @freed_under_cupy_graph


def linked():
    import cupy

    code = cupy.cuda.compiler._NVRTCProgram(SCALE)
    link, module = cupy.cuda.function.LinkState(), cupy.cuda.function.Module()
    link.add_ptr_data(code.compile(("-DEXCLUDED=0",))[0], "scale.ptx")
    module.load(link.complete())
    x, y = cupy.ones(1002, dtype="float32"), cupy.ones(1001, dtype="float32")
    module.get_function("scale")((4,), (256,), (x, y, cupy.float32(2), 1001))  # @linked


def nccl():
    import torch
    import torch.distributed as distributed

    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    distributed.all_reduce(torch.ones(8, device="cuda"))
    distributed.destroy_process_group()


def numba_cuda():
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda still uses it.
    from numba import cuda

    globals()["cuda"] = cuda
    return numpy, cuda


def numba():
    numpy, cuda = numba_cuda()

    @cuda.jit
    def scale(factor, x, out):
        i = cuda.grid(1)
        if i < x.size:
            out[i] = factor * x[i]

    out = cuda.device_array(1001, "float32")
    out[3] = 0
    scale[4, 256](0, numpy.ones(1001, "float32"), out)
    scale[4, 256](0, numpy.ones(1002, "float32"), out)  # @numba


def numba_gather():
    numpy, cuda = numba_cuda()

    @cuda.jit
    def gather(table, ids, out):
        out[cuda.grid(1)] = table[ids[cuda.grid(1)]]

    table, out = numpy.ones(64, "float32"), numpy.zeros(2, "float32")
    gather[1, 2](table, numpy.array([-1, 63]), out)
    assert out.sum() == 2
    gather[1, 2](table, numpy.array([1, 700]), out)  # @numba_gather


def cupy_gather():
    import cupy

    gather = cupy.RawKernel(
        'extern "C" __global__ void gather(const float* table, const long* ids, float* out) {'
        "out[threadIdx.x] = table[ids[threadIdx.x]]; }",
        "gather",
    )
    table, out = cupy.ones(64, "float32"), cupy.zeros(2, "float32")
    gather((1,), (2,), (table, cupy.array([0, 63]), out))
    assert out.sum() == 2
    gather((1,), (2,), (table, cupy.array([1, 700]), out))  # @cupy_gather


def numba_overflow():
    numpy, cuda = numba_cuda()

    @cuda.jit
    def mark(out):
        i = numpy.int32(cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x)
        if 0 <= i < out.size:
            out[i] = 1

    mark[22121216, 256](cuda.device_array(1 << 20, "int8"))  # @numba_overflow


def layout():
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def copy(source, out, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(source + i, i < n), i < n)

    image = torch.ones(64, 48, 3, device="cuda").permute(2, 0, 1)
    copy[(9,)](image, torch.zeros_like(image), image.numel(), 1024)
    copy[(9,)](image.contiguous(), torch.zeros_like(image), image.numel(), 1024)  # @layout


def pinned():
    import cupy
    import torch

    scale, x = cupy.RawKernel(SCALE, "scale", options=("-DEXCLUDED=1",)), torch.ones(1000, device="cuda")

    def run(count, threads):
        y = torch.empty(count, pin_memory=True)
        scale((4,), (256,), (x.data_ptr(), y.data_ptr(), cupy.float32(2), threads))  # @pinned
        torch.cuda.synchronize()

    run(900, 900)
    run(1000, 1000)
    run(600, 601)


def bound_layout():
    import torch
    from torch.utils.cpp_extension import load_inline

    kernel = (
        SCALE
        + """
    void launch(const float* x, float* y, int n) { scale<<<(n + 255) / 256, 256>>>(x, y, 2, n); }
    """
    )
    binding = """
    #include <ATen/ops/zeros_like.h>
    #include <torch/csrc/utils/pybind.h>
    void launch(const float*, float*, int);
    at::Tensor doubled(const at::Tensor& x, bool is_mended) {
        const auto dense = x.contiguous();
        auto y = at::zeros_like(is_mended ? dense : x);
        launch(dense.data_ptr<float>(), y.data_ptr<float>(), x.numel());
        return y;
    }
    PYBIND11_MODULE(doubler, module) { module.def("doubled", doubled); }
    """
    flags = ["-lineinfo", "-DEXCLUDED=1"]
    extension = load_inline("doubler", binding, kernel, extra_cuda_cflags=flags, no_implicit_headers=True)
    image = torch.rand(64, 48, 3, device="cuda").permute(2, 0, 1)
    assert extension.doubled(image, True).equal(2 * image)
    assert not extension.doubled(image, False).equal(2 * image)  # @bound_layout


def pallas():
    import jax.numpy as jnp
    from jax.experimental.pallas import mosaic_gpu

    def increment(x, out, tile):
        tile[...] = x[...]
        out[...] = tile[...] + 1

    x = jnp.ones(256)
    assert mosaic_gpu.kernel(increment, out_type=x, scratch_types=[mosaic_gpu.SMEM(x.shape, x.dtype)])(x).sum() == 512


globals()[sys.argv[1]]()
