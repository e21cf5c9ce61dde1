"""Bugs in programs that use only PyTorch's kernels, and those of an extension that has no PTX."""

import ctypes
import os

import torch
import torch.nn.functional as F
from case import case, main

GPU = "cuda"


def busy(ms=150):
    torch.cuda._sleep(int(ms * 1.7e6))


def more_layers(x):
    """The innocent work that follows a bad launch."""
    for _ in range(3):
        x = F.silu(x.float()) * 1.5 + 1
    return bool(x.isfinite().all())


def last_tokens(bug):
    hidden = torch.randn(96, 512, device=GPU)
    ends = torch.tensor([17, 40, 39], device=GPU).cumsum(0)
    return more_layers(hidden.index_select(0, ends if bug else ends - 1))  # BUG: one past each sequence


@case
def index_select(bug):
    return last_tokens(bug)


@case
def embedding_bag(bug):
    table = torch.randn(1000, 64, device=GPU)
    ids = torch.randint(1000, (300,), device=GPU)
    ids[123] = 1000 if bug else 999
    return more_layers(F.embedding_bag(ids, table, torch.arange(0, 300, 10, device=GPU)))  # BUG


@case
def as_strided_freed(bug):
    """FSDP frees a parameter by resizing its storage. A view of it lives on."""
    flat = torch.ones(1 << 24, device=GPU)
    weight = flat.as_strided((2048, 2048), (2048, 1), 1 << 22)
    if bug:
        flat.untyped_storage().resize_(0)
    return more_layers(weight * 2)  # BUG


@case
def index_put_duplicates(bug):
    tokens = torch.arange(4096, device=GPU).repeat(2)  # top-2 routing names each token twice
    parts = torch.ones(8192, 64, device=GPU)
    out = torch.zeros(4096, 64, device=GPU)
    if bug:
        out[tokens] += parts  # BUG: one of the two is lost
    else:
        out.index_add_(0, tokens, parts)
    return bool((out == 2).all())


@case
def sdpa_stale_cache(bug):
    """Masked positions of a cache from torch.empty still reach the softmax."""
    junk = torch.full((2, 1, 4, 256, 64), float("nan"), device=GPU, dtype=torch.bfloat16)
    del junk
    k, v = (torch.empty if bug else torch.zeros)(2, 1, 4, 256, 64, device=GPU, dtype=torch.bfloat16)
    k[:, :, :100].normal_()
    v[:, :, :100].normal_()
    q = torch.randn(1, 4, 1, 64, device=GPU, dtype=torch.bfloat16)
    mask = (torch.arange(256, device=GPU) < 100)[None, None, None]
    return more_layers(F.scaled_dot_product_attention(q, k, v, attn_mask=mask))  # BUG


@case
def nan_fp16(bug):
    x = (torch.randn(64, 1024, device=GPU) * 200).half()
    y = x if bug else x.float()
    variance = (y * y).mean(-1, keepdim=True)  # BUG: the square overflows fp16
    return more_layers((y * y) / variance)


def warm_up():
    """Loading a kernel waits for the GPU, which would hide a race."""
    x = torch.full((1 << 20,), 1.0, device=GPU)
    busy(1)
    bool(((x * 2).clone() == 2).all())


@case
def no_record_stream(bug):
    warm_up()
    side = torch.cuda.Stream()
    grad, out = torch.full((1 << 20,), 1.0, device=GPU), torch.empty(1 << 20, device=GPU)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        busy()
        torch.mul(grad, 2, out=out)  # BUG: grad's memory is handed out again while this is queued
    if not bug:
        grad.record_stream(side)
    del grad
    torch.full((1 << 20,), 7.0, device=GPU)
    torch.cuda.synchronize()
    return bool((out == 2).all())


@case
def prefetch_no_wait(bug):
    warm_up()
    side, host = torch.cuda.Stream(), torch.full((1 << 20,), 3.0).pin_memory()
    with torch.cuda.stream(side):
        busy()
        batch = host.to(GPU, non_blocking=True)
    if not bug:
        torch.cuda.current_stream().wait_stream(side)
    out = batch * 2  # BUG: the copy has not ended
    torch.cuda.synchronize()
    return bool((out == 6).all())


@case
def side_stream_no_wait(bug):
    """A shared expert runs beside the routed ones."""
    warm_up()
    side, x = torch.cuda.Stream(), torch.full((1 << 20,), 1.5, device=GPU)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        busy()
        shared = x * 2
    if not bug:
        torch.cuda.current_stream().wait_stream(side)
    out = shared * 2  # BUG
    torch.cuda.synchronize()
    return bool((out == 6).all())


@case
def pinned_reuse(bug):
    warm_up()
    staging, copied, steps = torch.empty(4096, pin_memory=True), torch.cuda.Event(), []
    for step in range(3):
        if not bug:
            copied.synchronize()
        staging.fill_(step)  # BUG: the previous step's copy has not read it yet
        busy(50)
        steps.append(staging.to(GPU, non_blocking=True))
        copied.record()
    return [int(t[0]) for t in steps] == [0, 1, 2]


@case
def read_before_copy_ends(bug):
    warm_up()
    sampled, host = torch.full((64,), 5.0, device=GPU), torch.zeros(64, pin_memory=True)
    busy()
    host.copy_(sampled, non_blocking=True)
    if not bug:
        torch.cuda.current_stream().synchronize()
    return host.tolist() == [5] * 64  # BUG


@case
def graph_rebound_input(bug):
    ids, table = torch.zeros(64, device=GPU, dtype=torch.long), torch.randn(100, 64, device=GPU)
    F.embedding(ids, table)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = F.embedding(ids, table)
    if bug:
        ids = torch.full((64,), 7, device=GPU)  # BUG: the graph reads the old tensor
    else:
        ids.fill_(7)
    graph.replay()
    return torch.equal(out, table[ids])


@case
def graph_bad_token(bug):
    ids, positions = (torch.zeros(64, device=GPU, dtype=torch.long) for _ in range(2))
    table, rope = torch.randn(100, 64, device=GPU), torch.randn(128, 64, device=GPU)

    def step():
        x = F.embedding(ids, table)
        x = x * F.embedding(positions, rope)  # BUG: the sequence outgrew the table
        return F.silu(x) + F.embedding(ids, table)

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = step()
    for position in range(120, 130 if bug else 128):
        positions.fill_(position)
        graph.replay()
    return more_layers(out)


@case
def compiled_position(bug):
    rope = torch.randn(128, 64, device=GPU)

    @torch.compile(mode="reduce-overhead")
    def step(x, positions):
        return F.silu(x * rope[positions])  # BUG: the sequence outgrew the table

    x = torch.randn(8, 64, device=GPU)
    for position in range(120, 130 if bug else 128):
        out = step(x, torch.full((8,), position, device=GPU)).clone()
    return more_layers(out)


def extension(name, *arguments):
    """Calls extension.cu, which is built as TORCH_CUDA_ARCH_LIST=9.0a builds it."""
    library = ctypes.CDLL(os.path.join(os.environ["BUILD"], "extension.so"))
    values = [ctypes.c_void_p(a.data_ptr()) if torch.is_tensor(a) else a for a in arguments]
    getattr(library, name)(*values, ctypes.c_void_p(torch.cuda.current_stream().cuda_stream))


def write_cache(bad_slot):
    cache, neighbour = torch.zeros(256, 128, device=GPU), torch.zeros(256, 128, device=GPU)
    slots, keys = torch.arange(32, device=GPU), torch.ones(32, 128, device=GPU)
    slots[31] = bad_slot
    extension("store_keys", keys, cache, slots, 32, 128)  # BUG
    return more_layers(cache) and not neighbour.any()


@case
def extension_slot(bug):
    return write_cache(260 if bug else 255)


@case
def extension_slot_fault(bug):
    return write_cache(1 << 30 if bug else 255)


@case
def cublas_leading_dimension(bug):
    a, b = torch.ones(64, 256, device=GPU), torch.ones(256, 128, device=GPU)
    c, neighbour = torch.zeros(64, 128, device=GPU), torch.zeros(64, 128, device=GPU)
    cublas, one, zero = ctypes.CDLL("libcublas.so.13"), ctypes.c_float(1), ctypes.c_float(0)
    a_, b_, c_ = (ctypes.c_void_p(t.data_ptr()) for t in (a, b, c))
    handle, ldc = ctypes.c_void_p(torch.cuda.current_blas_handle()), 256 if bug else 128
    cublas.cublasSgemm_v2(
        handle, 0, 0, 128, 64, 256, ctypes.byref(one), b_, 128, a_, 256, ctypes.byref(zero), c_, ldc
    )  # BUG
    return bool((c == 256).all()) and not neighbour.any()


if __name__ == "__main__":
    main()
