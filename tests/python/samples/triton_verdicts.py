"""triton_verdicts.py CASE: kernels whose verdict rests on what becomes of a value. tests/data/triton has their PTX."""

import sys

import torch
import triton
import triton.language as tl


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype, device="cuda")


@triton.jit
def fill_rows(out, stride, N: tl.constexpr):
    tl.store(out + tl.program_id(0) * stride + tl.arange(0, N), 7.0)


def write_into_neighbour():
    """The row stride is too large, so the last rows land in the next tensor."""
    out, _next = ones(8, 16), ones(8, 16)
    fill_rows[(8,)](out, 28, 16)


@triton.jit
def segment_sums(x, starts, out, N: tl.constexpr):
    row = tl.program_id(0)
    i = tl.load(starts + row) + tl.arange(0, N)
    tl.store(out + row, tl.sum(tl.load(x + i, mask=i < tl.load(starts + row + 1), other=0.0)))


def padding_steers_mask():
    """The table of starts lacks its last entry. The value that is read in its place decides a mask."""
    segment_sums[(2,)](ones(32), torch.tensor([0, 16], device="cuda"), ones(2), 16)


@triton.jit
def take_next(cursor, x, out):
    n = tl.load(cursor)
    tl.store(out, tl.load(x + n))
    tl.store(cursor, n + 1)


def correct_cursor():
    """No mistake. Every warp loads the cursor and indexes with it, but only thread 0 stores anything."""
    take_next[(1,)](ones(1, dtype=torch.int32), ones(16), ones(1))


@triton.jit
def compact(x, keep, slots, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + tl.load(slots + i), tl.load(x + i), mask=tl.load(keep + i) != 0)


def scatter(first_slot):
    """Triton moves the pointers through shared memory to change their layout."""
    keep = ones(1024, dtype=torch.int8)
    compact[(1,)](ones(1024), keep, keep.cumsum(0) - 1 + first_slot, ones(1024), 1024)


def scatter_off_by_one():
    scatter(1)


def correct_scatter():
    scatter(0)


globals()[sys.argv[1]]()
torch.cuda.synchronize()
