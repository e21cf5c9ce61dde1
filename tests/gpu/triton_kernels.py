import triton
import triton.language as tl


@triton.jit
def add(a, b, out, count, block: tl.constexpr):
    index = tl.program_id(0) * block + tl.arange(0, block)
    inside = index < count
    tl.store(out + index, tl.load(a + index, inside) + tl.load(b + index, inside), inside)


@triton.jit
def add_unchecked(a, b, out, count, block: tl.constexpr):
    index = tl.program_id(0) * block + tl.arange(0, block)
    inside = index < count
    tl.store(out + index, tl.load(a + index, inside) + tl.load(b + index, inside))


# Some of these need more shared memory than any GPU has, which the autotuner finds out and passes over.
@triton.autotune(
    [
        triton.Config({"tile": 64, "depth": depth}, num_warps=warps, num_stages=4)
        for depth in (32, 128, 512)
        for warps in (4, 8)
    ],
    key=["side"],
)
@triton.jit
def multiply(a, b, out, side, tile: tl.constexpr, depth: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, side, depth):
        inner = start + tl.arange(0, depth)
        left = tl.load(a + rows[:, None] * side + inner[None, :])
        right = tl.load(b + inner[:, None] * side + columns[None, :])
        total += tl.dot(left, right)
    tl.store(out + rows[:, None] * side + columns[None, :], total)
