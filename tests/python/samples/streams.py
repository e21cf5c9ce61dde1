"""streams.py CASE wrong|mended: work on several streams, and memory that was never written."""

import os
import sys
import time

import torch
import triton
import triton.language as tl

COUNT = 1 << 20
is_mended = sys.argv[2] == "mended"


@triton.jit
def double(x, out, count, block: tl.constexpr):
    index = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + index, 2 * tl.load(x + index, index < count), index < count)


@triton.jit
def add_up(x, total, block: tl.constexpr):
    tl.atomic_add(total, tl.sum(tl.load(x + tl.program_id(0) * block + tl.arange(0, block))))


def doubled(x):
    out = torch.empty_like(x)
    double[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), 1024)
    return out


def prefetch():
    side, main, batches = torch.cuda.Stream(), torch.cuda.current_stream(), torch.ones(20, COUNT).pin_memory()
    for batch in batches:
        with torch.cuda.stream(side):
            x = batch.cuda(non_blocking=True)
        if is_mended:
            main.wait_stream(side)
        x.record_stream(main)
        y = x.relu()  # @prefetch
        doubled(y)


def record_stream():
    side, main, batches = torch.cuda.Stream(), torch.cuda.current_stream(), torch.ones(20, COUNT).pin_memory()
    for batch in batches:
        with torch.cuda.stream(side):
            x = batch.cuda(non_blocking=True)  # @record_stream
        main.wait_stream(side)
        if is_mended:
            x.record_stream(main)
        doubled(x)
        del x


def old_tensor_to_pinned():
    """Both kernels have no PTX."""
    import cupy

    module = cupy.RawModule(path=os.environ["BARE_STEPS"])
    fill, copy = module.get_function("fill"), module.get_function("plain_copy")
    first, second = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    x = torch.zeros(COUNT, device="cuda")
    host = torch.empty(COUNT, pin_memory=True)
    torch.cuda.synchronize()
    fill((COUNT // 256,), (256,), (x.data_ptr(), COUNT), stream=first)
    if is_mended:
        second.wait_event(first.record())
    copy((COUNT // 256,), (256,), (x.data_ptr(), host.data_ptr(), COUNT), stream=second)  # @old_tensor_to_pinned
    torch.cuda.synchronize()


def updated_in_place():
    side, weights = torch.cuda.Stream(), torch.ones(COUNT, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        weights[: COUNT // 2].mul_(2)
    weights[COUNT // 2 :].sum()
    if is_mended:
        torch.cuda.current_stream().wait_stream(side)
    weights.sin()  # @updated_in_place


def result_copied():
    side, x = torch.cuda.Stream(), torch.ones(COUNT, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        y = x.sin()
    if is_mended:
        side.synchronize()
    y.cpu()  # @result_copied


def cupy_streams():
    import cupy

    source = 'extern "C" __global__ void fill(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1; }'
    first, second = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
    x = cupy.empty(COUNT, cupy.float32)
    cupy.RawKernel(source, "fill")((COUNT // 256,), (256,), (x,), stream=first)
    if is_mended:
        second.wait_event(first.record())
    x.get(stream=second)  # @cupy_streams


def graph_input_retaken():
    x, graph = torch.ones(COUNT, device="cuda"), torch.cuda.CUDAGraph()
    x.sin()
    with torch.cuda.graph(graph):
        x.sin()
    if is_mended:
        x.untyped_storage().resize_(0)
        x.untyped_storage().resize_(4 * COUNT)
    else:
        address = x.data_ptr()
        del x
        others = [torch.ones(COUNT, device="cuda") for _ in range(4)]
        assert address in [each.data_ptr() for each in others]
    graph.replay()  # @graph_input_retaken


def sum_into_empty():
    x = torch.ones(COUNT, device="cuda")
    total = (torch.zeros if is_mended else torch.empty)(1, device="cuda")
    add_up[(COUNT // 1024,)](x, total, 1024)  # @sum_into_empty


def half_the_programs():
    x = torch.ones(COUNT, device="cuda")
    out = torch.empty_like(x)
    double[(COUNT // (1024 if is_mended else 2048),)](x, out, COUNT, 1024)  # @half_the_programs
    out.cpu()


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return doubled(x)

    @staticmethod
    def backward(ctx, gradient):
        return doubled(gradient.contiguous())


def join(rank, store):
    # NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
    os.environ.update(
        RANK=str(rank), WORLD_SIZE="2", NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1"
    )
    torch.distributed.init_process_group("nccl", f"file://{store}", rank=rank, world_size=2)


def train_on_rank(rank, store):
    join(rank, store)
    layers = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(4)]).cuda()
    model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=1, gradient_as_bucket_view=rank == 0)
    optimiser = torch.optim.Adam(model.parameters())
    for batch in torch.ones(5, 64, 512).pin_memory():
        optimiser.zero_grad()
        Doubling.apply(model(Doubling.apply(batch.cuda(non_blocking=True)))).sum().backward()
        doubled(layers[0].weight.grad).cpu()
        optimiser.step()
    torch.distributed.destroy_process_group()


def ddp():
    torch.multiprocessing.spawn(train_on_rank, (os.path.abspath("store"),), nprocs=2)


def shard_on_rank(rank, store):
    from torch.distributed import fsdp

    join(rank, store)
    first, second = (torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(4)]) for _ in range(2))
    wrapping = fsdp.wrap.ModuleWrapPolicy({torch.nn.Linear})
    first = fsdp.FullyShardedDataParallel(
        first, cpu_offload=fsdp.CPUOffload(True), auto_wrap_policy=wrapping, device_id=0
    )
    mesh = torch.distributed.init_device_mesh("cuda", (2,))
    for module in (*second, second):
        fsdp.fully_shard(module, mesh=mesh, offload_policy=fsdp.CPUOffloadPolicy())
    for model in first, second:
        optimiser = torch.optim.Adam(model.parameters())
        for batch in torch.ones(4, 64, 512).pin_memory():
            optimiser.zero_grad()
            model(batch.cuda(non_blocking=True)).sum().backward()
            optimiser.step()
    torch.distributed.destroy_process_group()


def sharded_with_offload():
    torch.multiprocessing.spawn(shard_on_rank, (os.path.abspath("store"),), nprocs=2)


def offloaded_activations():
    layers = [torch.nn.Linear(256, 256), torch.nn.LayerNorm(256), torch.nn.GELU(), torch.nn.Linear(256, 256)]
    model, side, main = torch.nn.Sequential(*layers).cuda(), torch.cuda.Stream(), torch.cuda.current_stream()
    for batch in torch.utils.data.DataLoader(torch.randn(1280, 256), 64, pin_memory=True, num_workers=1):
        with torch.cuda.stream(side):
            x = batch.cuda(non_blocking=True).sin()
        main.wait_stream(side)
        x.record_stream(main)
        with torch.autograd.graph.save_on_cpu(pin_memory=True):
            loss = model(x).sum()
        loss.backward()


def reduce_on_rank(rank, store):
    join(rank, store)
    total = torch.ones(COUNT, device="cuda")
    for late in False, rank == 1:
        time.sleep(30 * late)
        torch.distributed.all_reduce(total)  # @collective
        total.cpu()


def late_rank():
    torch.multiprocessing.spawn(reduce_on_rank, (os.path.abspath("store"),), nprocs=2)


def graph_trees():
    """Each way through the two graphs makes the allocator restore the first one's outputs."""
    first = torch.compile(lambda x: (x.sin(), x.cos()), mode="reduce-overhead")
    second = torch.compile(lambda x: doubled(x + 1), mode="reduce-overhead", dynamic=False)
    x = torch.ones(COUNT, device="cuda")
    for step in range(12):
        torch.compiler.cudagraph_mark_step_begin()
        sine, cosine = first(x)
        for result in second(sine[: COUNT >> step // 4]), cosine:
            doubled(result).cpu()


def jax_transfers():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy

    step = jax.jit(lambda weights, x: weights - 1e-3 * jax.grad(lambda w: jax.nn.relu(x @ w).mean())(weights))
    weights = jax.numpy.ones((512, 512))
    for batch in numpy.ones((50, 256, 512), numpy.float32):
        weights = step(weights, jax.device_put(batch))
        weights.copy_to_host_async()
    jax.device_get(weights)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
