"""Mistakes that PyTorch, Triton and CuPy kernel authors make, each beside its mended form.

usage: bugs.py CASE bug|ok, or bugs.py build. BUILD names the extension's folder.
"""

import os
import sys

BUILD = os.environ.get("BUILD", "build")
DEVICE = os.environ.get("DEVICE", "cuda")
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def rand(*shape, half=False):
    return torch.randn(*shape, device=DEVICE, dtype=torch.float16 if half else torch.float32)


def close(got, want, tolerance=1e-3):
    return torch.allclose(got.float(), want.float().to(got.device), atol=tolerance, rtol=tolerance)


def ext():
    torch.ops.load_library(f"{BUILD}/mine.so")
    return torch.ops.mine


@case
def ext_no_tail_check(bug):
    x = rand(1000, 777)
    return close(ext().scale(x, not bug, True), 2 * x)


@case
def ext_transposed_input(bug):
    x = rand(1000, 768).t()
    return close(ext().scale(x if bug else x.contiguous(), True, True), 2 * x)


@case
def ext_half_as_float(bug):
    x = rand(1000, 768, half=True)
    return close(ext().scale(x if bug else x.float(), True, True), 2 * x)


@case
def ext_wrong_stride(bug):
    x = rand(1024, 768)
    return close(ext().row_sum(x, bug), x.sum(1))


@case
def ext_int32_overflow(bug):
    logits = torch.ones(17000, 128256, device=DEVICE, dtype=torch.float16)
    return close(ext().last_logit(logits, bug), logits[:, -1])  # BUG


@case
def ext_wrong_stream(bug):
    a, mine = rand(8192, 8192), ext()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            torch.cuda.synchronize()
            x = a.mul_(1.01) @ a
            y = mine.scale(x, True, not bug)
        torch.cuda.synchronize()
        return close(y, 2 * x)


@case
def ext_wrong_stream_in_graph(bug):
    x, mine, graph = rand(1000, 768), ext(), torch.cuda.CUDAGraph()
    mine.scale(x, True, True) + 1
    with torch.cuda.graph(graph):
        y = mine.scale(x, True, not bug) + 1
    x.normal_()
    graph.replay()
    return close(y, 2 * x + 1)


@case
def ext_cpu_tensor(bug):
    x = torch.randn(1000, 768)
    return close(ext().scale(x if bug else x.cuda(), True, True).relu(), (2 * x).relu())  # BUG


@case
def ext_empty_batch(bug):
    x = rand(0, 768)
    y = ext().scale(x, True, True) if bug or x.numel() else x
    return y.numel() == 0 and bool(rand(10).abs().sum() > 0)


def through_backward(hidden, backward):
    class Scale(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

        @staticmethod
        def backward(ctx, g):
            return backward(g)

    x = rand(4096, hidden).requires_grad_()
    Scale.apply(x).sum().backward()
    return close(x.grad, torch.full_like(x, 2))


@case
def ext_backward_block_too_large(bug):
    mine = ext()
    return through_backward(2048, lambda g: mine.scale_backward(g.contiguous(), bug))


@case
def ext_backward_expanded_grad(bug):  # the gradient of sum() has stride 0 and four bytes of storage
    mine = ext()
    return through_backward(1024, lambda g: mine.scale_backward(g if bug else g.contiguous(), False))  # BUG


def run_add(x, mask=True, round_up=True):
    out, n = torch.empty_like(x), x.numel()
    kernels.add[((n + 1023 * round_up) // 1024,)](x, x, out, n, mask, 1024)
    return out


@case
def triton_add_no_mask(bug):
    x = rand(98500)
    return close(run_add(x, mask=not bug), 2 * x)


@case
def triton_grid_rounded_down(bug):
    x = rand(98500)
    return close(run_add(x, round_up=not bug), 2 * x)


def run_softmax(x, mask=True, wide=True, axis=0):
    out, (rows, cols) = torch.empty_like(x), x.shape
    block = 1 << (cols - 1).bit_length()
    grid = (1, rows) if axis else (rows,)
    kernels.softmax[grid](x, out, x.stride(0), cols, mask, wide, axis, block, num_warps=8)  # BUG
    return close(out[-1500:], x[-1500:].float().softmax(1), 1e-4)


@case
def triton_softmax_store_mask(bug):
    return run_softmax(rand(1823, 781), mask=not bug)


@case
def triton_int32_overflow(bug):
    return run_softmax(rand(270000, 8192, half=True), wide=not bug)


@case
def triton_grid_y_too_long(bug):
    return run_softmax(rand(70000, 128), axis=int(bug))


def run_layernorm(x, given, mask=True):
    rows, cols = x.shape
    w, out = rand(cols), rand(rows, cols)
    kernels.layernorm[(rows,)](given, w, out, cols, mask, 1024)
    return close(out, torch.nn.functional.layer_norm(x, (cols,), w))


@case
def triton_layernorm_weight_mask(bug):
    x = rand(4096, 768)
    return run_layernorm(x, x, mask=not bug)


@case
def triton_layernorm_sliced_input(bug):
    x = rand(4096, 3 * 768).chunk(3, dim=1)[1]
    return run_layernorm(x, x if bug else x.contiguous())


def run_matmul(mask=True, wrong_stride=False, tile=(64, 64, 32)):
    M, N, K = 1000, 528, 720
    a, b, c = rand(M, K, half=True), rand(K, N, half=True), rand(M, N, half=True)
    sb = a.stride() if wrong_stride else b.stride()
    kernels.matmul[(-(-M // tile[0]), -(-N // tile[1]))](
        a, b, c, M, N, K, *a.stride(), *sb, c.stride(0), mask, *tile, num_stages=4
    )
    return close(c, a.float() @ b.float(), 5e-2)


@case
def triton_matmul_k_tail(bug):
    return run_matmul(mask=not bug)


@case
def triton_matmul_wrong_stride(bug):
    return run_matmul(wrong_stride=bug)


@case
def triton_matmul_too_much_shared(bug):
    return run_matmul(tile=(64, 64, 256 if bug else 32))


@case
def triton_attention_kv_tail(bug):
    q, k, v, out = (rand(16, 1000, 64, half=True) for _ in range(4))
    kernels.attention[(16, 16)](q, k, v, out, 1000, not bug, 64, 64)
    return close(out, (q.float() @ k.float().mT / 8).softmax(-1) @ v.float(), 3e-3)


@case
def compile_own_triton_no_mask(bug):
    from kernels import add

    def step(x):
        y = x.sin()
        out = torch.empty_like(y)
        add[(97,)](y, y, out, 98500, not bug, 1024)
        return out.cos()

    x = rand(98500)
    return close(torch.compile(step)(x), (2 * x.sin()).cos())


def language_model(bad_token, bad_label, wrap=lambda f: f):
    nn = torch.nn
    model = wrap(
        nn.Sequential(nn.Embedding(32000, 256), nn.LayerNorm(256), nn.GELU(), nn.Linear(256, 32000)).to(DEVICE)
    )
    for step in range(5):
        tokens, labels = torch.randint(32000, (2, 512), device=DEVICE)
        if step == 3 and bad_token:
            tokens[300] = 32000
        if step == 3 and bad_label:
            labels[300] = -1
        loss = nn.functional.cross_entropy(model(tokens), labels)  # BUG
        loss.backward()
        finite = loss.isfinite().item()
    return finite


@case
def torch_embedding_index(bug):
    return language_model(bug, False)


@case
def torch_label_out_of_range(bug):
    return language_model(False, bug)


@case
def compile_embedding_index(bug):
    return language_model(bug, False, torch.compile)


def cupy_scale(factor, n=1000003, dtype="float32", guard="if (i < n)"):
    import cupy

    if os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING"):
        cupy.cuda.set_allocator(None)
    kernel = cupy.RawKernel(
        """extern "C" __global__ void scale(const float* x, float* y, float a, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        GUARD y[i] = a * x[i];
    }""".replace("GUARD", guard),
        "scale",
    )
    x = cupy.arange(n, dtype=dtype)
    y = cupy.zeros_like(x)
    kernel(((n + 255) // 256,), (256,), (x, y, factor, cupy.int32(n)))
    return bool((y == 2 * x).all())


@case
def cupy_float64_scalar(bug):
    return cupy_scale(2.0 if bug else numpy.float32(2))


@case
def cupy_int64_scalar(bug):
    return cupy_scale(2 if bug else numpy.float32(2))


@case
def cupy_float64_array(bug):
    return cupy_scale(numpy.float32(2), dtype="float64" if bug else "float32")


@case
def cupy_no_tail_check(bug):
    return cupy_scale(numpy.float32(2), guard="" if bug else "if (i < n)")


if __name__ == "__main__":
    name = sys.argv[1]
    if name == "build":
        from torch.utils.cpp_extension import load

        os.makedirs(BUILD, exist_ok=True)
        load(
            "mine",
            [os.path.join(os.path.dirname(os.path.abspath(__file__)), "ext.cu")],
            build_directory=BUILD,
            is_python_module=False,
        )
    else:
        import numpy

        if not name.startswith("cupy"):
            import torch

            torch.manual_seed(0)
        if name.startswith("triton"):
            import kernels
        print("RESULT", "right" if CASES[name](sys.argv[2] == "bug") else "wrong")
