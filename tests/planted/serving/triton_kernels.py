"""Bugs around Triton kernels for a paged KV cache, MoE routing and Hopper's TMA."""

import torch
import triton
import triton.language as tl
from case import case, main
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait
from triton.tools.tensor_descriptor import TensorDescriptor

GPU = "cuda"


def ints(values):
    return torch.tensor(values, device=GPU, dtype=torch.int32)


@triton.jit
def store_kv(keys, cache, slots, D: tl.constexpr, SKIP_PADDING: tl.constexpr):
    token = tl.program_id(0)
    slot = tl.load(slots + token)
    if SKIP_PADDING and slot < 0:
        return
    d = tl.arange(0, D)
    tl.store(cache + slot * D + d, tl.load(keys + token * D + d))


@case
def padding_slot_in_graph(bug):
    """A batch is padded to the graph's size with slot -1."""
    neighbour, cache = torch.zeros(256, 128, device=GPU), torch.zeros(256, 128, device=GPU)
    keys, slots = torch.ones(8, 128, device=GPU), torch.arange(8, device=GPU)
    store_kv[(8,)](keys, cache, slots, 128, not bug)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        store_kv[(8,)](keys, cache, slots, 128, not bug)  # BUG
    for batch in (8, 8, 5):
        slots[batch:] = -1
        graph.replay()
    return not neighbour.any()


@case
def slot_into_next_layer(bug):
    """All layers' caches are views of one tensor."""
    caches = torch.zeros(4, 256, 128, device=GPU)
    keys, slots = torch.ones(8, 128, device=GPU), torch.arange(8, device=GPU) + (250 if bug else 248)
    store_kv[(8,)](keys, caches[1], slots, 128, True)  # BUG
    return not caches[2].any()


@case
def duplicate_slots(bug):
    cache, keys = torch.zeros(256, 128, device=GPU), torch.randn(64, 128, device=GPU)
    slots = torch.arange(64, device=GPU) % (48 if bug else 64)
    store_kv[(64,)](keys, cache, slots, 128, True)  # BUG: two sequences share a page
    return torch.equal(cache[slots], keys)


@triton.jit
def paged_decode(
    q,
    k_cache,
    v_cache,
    tables,
    lengths,
    out,
    table_stride,
    D: tl.constexpr,
    PAGE: tl.constexpr,
    ONE_MORE: tl.constexpr,
    MASK_V: tl.constexpr,
):
    sequence = tl.program_id(0)
    length = tl.load(lengths + sequence)
    d, t = tl.arange(0, D), tl.arange(0, PAGE)
    query = tl.load(q + sequence * D + d)
    top, total, acc = -1e30, 0.0, tl.zeros([D], tl.float32)
    for i in range(length // PAGE + 1 if ONE_MORE else tl.cdiv(length, PAGE)):
        page = tl.load(tables + sequence * table_stride + i)
        live = i * PAGE + t < length
        at = (page.to(tl.int64) * PAGE + t[:, None]) * D + d[None, :]
        scores = tl.where(live, tl.sum(tl.load(k_cache + at) * query[None, :], 1), -1e30)
        v = tl.load(v_cache + at, live[:, None], 0.0) if MASK_V else tl.load(v_cache + at)
        new_top = tl.maximum(top, tl.max(scores, 0))
        p, fade = tl.exp(scores - new_top), tl.exp(top - new_top)
        acc = acc * fade + tl.sum(p[:, None] * v, 0)
        total, top = total * fade + tl.sum(p, 0), new_top
    tl.store(out + sequence * D + d, acc / total)


def decode(tables, lengths, one_more=False, mask_v=True):
    torch.full((32 * 16, 64), float("nan"), device=GPU)
    v, k = torch.empty(32 * 16, 64, device=GPU), torch.zeros(32 * 16, 64, device=GPU)
    slots = [table[i // 16] % 32 * 16 + i % 16 for table, n in zip(tables, lengths) for i in range(n)]
    store_kv[(len(slots),)](torch.ones(len(slots), 64, device=GPU), v, ints(slots), 64, True)
    q, out = torch.ones(len(lengths), 64, device=GPU), torch.empty(len(lengths), 64, device=GPU)
    paged_decode[(len(lengths),)](
        q, k, v, ints(tables), ints(lengths), out, len(tables[0]), 64, 16, one_more, mask_v
    )  # BUG
    return torch.allclose(out, torch.ones_like(out))


@case
def page_count(bug):
    return decode([[0, 1, 2], [3, 5, 6]], [40, 48], one_more=bug)


@case
def page_tail_nan(bug):
    """The unwritten tail of a page is multiplied by 0."""
    return decode([[0, 1, 2], [3, 5, 6]], [40, 44], mask_v=not bug)


@triton.jit
def ragged_scale(x, out, cu_seqlens, D: tl.constexpr, BLOCK: tl.constexpr, BY_LONGEST: tl.constexpr, longest):
    start, end = tl.load(cu_seqlens + tl.program_id(0)), tl.load(cu_seqlens + tl.program_id(0) + 1)
    rows = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    live = rows[:, None] < (longest if BY_LONGEST else end - start)
    at = (start + rows[:, None]) * D + tl.arange(0, D)[None, :]
    tl.store(out + at, tl.load(x + at, live) * (tl.program_id(0) + 1), live)


def ragged(lengths, by_longest):
    x, out, neighbour = (torch.ones(sum(lengths), 64, device=GPU) for _ in range(3))
    ends = ints([0, *lengths]).cumsum(0).int()
    ragged_scale[(len(lengths), triton.cdiv(max(lengths), 32))](x, out, ends, 64, 32, by_longest, max(lengths))  # BUG
    expected = torch.arange(1, len(lengths) + 1, device=GPU).repeat_interleave(ints(lengths))
    return bool((out[:, 0] == expected).all() and (neighbour == 1).all())


@case
def ragged_last_short(bug):
    return ragged([100, 60, 20], bug)


@triton.jit
def expert_matmul(x, weights, out, experts, K: tl.constexpr, N: tl.constexpr, B: tl.constexpr, SKIP: tl.constexpr):
    expert = tl.load(experts + tl.program_id(0)).to(tl.int64)
    if SKIP and expert == -1:
        return
    rows, n, k = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, N), tl.arange(0, 32)
    acc = tl.zeros([B, N], tl.float32)
    for k0 in range(0, K, 32):
        a = tl.load(x + rows[:, None] * K + k0 + k[None, :])
        acc += tl.dot(a, tl.load(weights + expert * K * N + (k0 + k[:, None]) * N + n[None, :]))
    tl.store(out + rows[:, None] * N + n[None, :], acc)


@case
def expert_on_other_rank(bug):
    x, weights = (torch.ones(shape, device=GPU, dtype=torch.half) for shape in ((256, 256), (4, 256, 64)))
    out = torch.zeros(256, 64, device=GPU)
    expert_matmul[(4,)](x, weights, out, ints([0, 3, -1, 2]), 256, 64, 64, not bug)  # BUG
    return not out[128:192].any()


@triton.jit
def grouped_scale(sources, targets, sizes, BLOCK: tl.constexpr):
    group = tl.program_id(0)
    source = tl.load(sources + group).to(tl.pointer_type(tl.float32))
    target = tl.load(targets + group).to(tl.pointer_type(tl.float32))
    size = tl.load(sizes + group)
    for start in range(0, size, BLOCK):
        i = start + tl.arange(0, BLOCK)
        tl.store(target + i, 2 * tl.load(source + i, i < size), i < size)


def addresses(tensors):
    return torch.tensor([t.data_ptr() for t in tensors], device=GPU)


@case
def pointer_array_size(bug):
    xs, outs = ([torch.ones(n, device=GPU) for n in (4096, 1024, 2048)] for _ in range(2))
    neighbour = torch.ones(4096, device=GPU)
    sizes = ints([4096] * 3 if bug else [4096, 1024, 2048])
    grouped_scale[(3,)](addresses(xs), addresses(outs), sizes, 512)  # BUG: the capacity, in place of each size
    return all(bool((t == 2).all()) for t in outs) and bool((neighbour == 1).all())


@triton.jit
def tma_double(source, target, B: tl.constexpr):
    target.store([tl.program_id(0) * B, 0], source.load([tl.program_id(0) * B, 0]) * 2)


@case
def descriptor_too_large(bug):
    x, out, neighbour = (torch.ones(rows, 64, device=GPU) for rows in (256, 200, 200))
    target = TensorDescriptor(out, [256 if bug else 200, 64], [64, 1], [64, 64])  # BUG: the padded row count
    tma_double[(4,)](TensorDescriptor.from_tensor(x, [64, 64]), target, 64)
    return bool((out == 2).all() and (neighbour == 1).all())


@case
def descriptor_freed_in_graph(bug):
    weight, out = torch.ones(256, 64, device=GPU), torch.empty(256, 64, device=GPU)

    def step():
        tma_double[(4,)](*(TensorDescriptor.from_tensor(t, [64, 64]) for t in (weight, out)), 64)

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    if bug:
        weight = weight * 3  # BUG: the weights are reloaded into a new tensor
    else:
        weight *= 3
    graph.replay()
    return bool((out == 6).all())


@triton.jit
def slow_producer(out, rounds, BLOCK: tl.constexpr):
    gdc_launch_dependents()
    value = tl.zeros([BLOCK], tl.float32)
    for _ in range(rounds):
        value = value * 0.5 + 1
    tl.store(out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), value)


@triton.jit
def dependent(x, out, BLOCK: tl.constexpr, WAIT: tl.constexpr):
    if WAIT:
        gdc_wait()
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i) + 1)


@case
def dependent_launch_no_wait(bug):
    for _ in range(3):
        middle, out = torch.zeros(4096, device=GPU), torch.zeros(4096, device=GPU)
        slow_producer[(8,)](middle, 1000000, 512)
        dependent[(8,)](middle, out, 512, not bug, launch_pdl=True)  # BUG
    return bool((out == 3).all())


if __name__ == "__main__":
    main()
