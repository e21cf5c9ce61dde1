"""Healthy workloads. Each prints results that launchcheck must leave as they are.

With a second argument, a file, the launches are also counted there as CUPTI's driver callbacks see them.
"""

import atexit
import ctypes
import hashlib
import os
import sys

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def show(array):
    print(hashlib.sha256(array.tobytes()).hexdigest())


def training():
    import torch

    torch.manual_seed(0)
    torch.use_deterministic_algorithms(True)
    layers = torch.nn
    model = layers.Sequential(
        layers.Conv2d(3, 16, 3), layers.GELU(), layers.Flatten(), layers.Linear(16 * 30 * 30, 10)
    ).cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    images = torch.randn(32, 3, 32, 32, device="cuda")

    def step(network):
        optimiser.zero_grad(set_to_none=False)
        network(images).square().mean().backward()
        optimiser.step()

    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(model)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(model)
    for _ in range(3):
        graph.replay()
    compiled = torch.compile(model, options={"deterministic": True})
    for _ in range(2):
        step(compiled)

    query = torch.randn(2, 4, 256, 128, dtype=torch.half, device="cuda")
    attended = layers.functional.scaled_dot_product_attention(query, query, query)
    for result in [*model.parameters(), attended, torch.fft.fft(images)]:
        show(result.detach().cpu().numpy())


def jax():
    import jax
    import jax.numpy as jnp

    # Small whole numbers, so that the result does not depend on which kernels the autotuner picks.
    data = (jnp.arange(256 * 256) % 7).reshape(256, 256).astype(jnp.float32)
    gradient = jax.jit(jax.grad(lambda weights: jnp.sum(jax.nn.relu(data @ weights))))
    for _ in range(3):
        result = jnp.sort(gradient(data), axis=0)
    show(jax.device_get(result))


def triton():
    import torch
    from triton_kernels import multiply

    data = (torch.arange(1024 * 1024, device="cuda") % 5).reshape(1024, 1024).half()
    out = torch.empty(1024, 1024, device="cuda")
    multiply[(16, 16)](data, data, out, 1024)
    show(out.cpu().numpy())


def profiler():
    import torch

    data = torch.ones(512, 512, device="cuda")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(5):
            (data @ data).relu_()
        torch.cuda.synchronize()
    kernels = sorted(event.name for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA)
    assert len(kernels) >= 10
    print(*kernels, sep="\n")


def cupy():
    import cupy
    import cupyx.scipy.ndimage
    import cupyx.scipy.sparse

    for side in (5, 130, 1001):
        data = (cupy.arange(side * side) % 7).reshape(side, side).astype(cupy.float32)
        sparse = cupyx.scipy.sparse.csr_matrix(data * (data > 5))
        cupy.random.default_rng(0).random(side)
        cupy.random.rand(side)
        cupy.fft.fft2(data)
        for result in [
            data @ data.T,
            sparse @ data,
            sparse.T @ data[0],
            (sparse @ sparse).toarray(),
            cupy.sort(data, axis=0),
            data.cumsum(1),
            data.argmax(0),
            data[data > 3],
            cupy.concatenate([data[::2], data.T]),
            cupy.histogram(data, 7)[0],
            cupyx.scipy.ndimage.maximum_filter(data, 3),
        ]:
            show(result.get())


def loaders():
    import torch

    data = torch.utils.data
    weights = torch.ones(64, device="cuda")
    samples = data.TensorDataset(torch.arange(256 * 64.0).reshape(256, 64) % 3)
    loader = data.DataLoader(samples, batch_size=32, num_workers=2, pin_memory=True, multiprocessing_context="fork")
    for _ in range(2):
        total = sum((batch.cuda(non_blocking=True) @ weights).sum() for (batch,) in loader)
    show(total.cpu().numpy())


def graphs():
    """Graphs that come and go, while the allocator gives their neighbours' memory back to the driver."""
    import torch

    torch.manual_seed(0)
    model = torch.nn.TransformerEncoderLayer(128, 4, dropout=0.0, batch_first=True).cuda()
    optimiser = torch.optim.Adam(model.parameters(), capturable=True)
    compiled = torch.compile(lambda values: (values @ values.mT).relu().sum(), mode="reduce-overhead")
    kept = []
    for length in (16, 64, 256, 32):
        tokens = torch.ones(8, length, 128, device="cuda")
        scratch = torch.empty(64 << 20, device="cuda")

        def step(tokens=tokens):
            optimiser.zero_grad(set_to_none=False)
            model(tokens).square().mean().backward()
            optimiser.step()

        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step()
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        kept = [*kept[-1:], (graph, tokens)]
        del scratch
        torch.cuda.empty_cache()
        for graph, _ in kept:
            graph.replay()
        for _ in range(3):
            total = compiled(tokens).item()
    print(total)


def count_launches(path):
    counter = ctypes.CDLL(os.environ["LAUNCH_COUNTER"])
    assert counter.start_counting() == 0

    def save():
        with open(path, "w") as file:
            file.write(str(counter.counted_launches()))

    atexit.register(save)


if len(sys.argv) > 2:
    count_launches(sys.argv[2])
globals()[sys.argv[1]]()
