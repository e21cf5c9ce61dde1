"""gpu_checks_cost.py LAUNCHCHECK: the GPU's time for each kernel, bare, instrumented and under memcheck.

memcheck is also timed on the kernels in CUDA C++ as nvcc patches them at compile time. It needs PyTorch, Triton, CuPy,
and the nvcc and compute-sanitizer of CUDA 13.1 or later.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import cupy
import torch
import triton
import triton.language as tl

KERNELS = Path(__file__).with_name("gpu_checks_kernels.cu")


@triton.jit
def matmul(a, b, c, n, B: tl.constexpr):
    rows = tl.program_id(0) * B + tl.arange(0, B)
    columns = tl.program_id(1) * B + tl.arange(0, B)
    inner = tl.arange(0, 64)
    total = tl.zeros((B, B), tl.float32)
    for k in range(0, n, 64):
        left = tl.load(a + rows[:, None] * n + k + inner[None, :])
        total += tl.dot(left, tl.load(b + (k + inner[:, None]) * n + columns[None, :]))
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


@triton.jit
def softmax(x, y, n, B: tl.constexpr):
    at = tl.program_id(0) * n + tl.arange(0, B)
    mask = tl.arange(0, B) < n
    powers = tl.exp(tl.load(x + at, mask, -1e9))
    tl.store(y + at, powers / tl.sum(powers), mask)


@triton.jit
def attention(q, k, v, out, n, D: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    head = tl.program_id(1) * n * D
    features = tl.arange(0, D)
    rows = head + (tl.program_id(0) * M + tl.arange(0, M))[:, None] * D + features[None, :]
    queries = tl.load(q + rows)
    top = tl.full((M,), -1e9, tl.float32)
    total = tl.zeros((M,), tl.float32)
    result = tl.zeros((M, D), tl.float32)
    for start in range(0, n, N):
        at = head + (start + tl.arange(0, N))[:, None] * D + features[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * 0.18
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp2(scores - new_top[:, None])
        fading = tl.exp2(top - new_top)
        total = total * fading + tl.sum(weights, 1)
        result = tl.dot(weights.to(tl.float16), tl.load(v + at), result * fading[:, None])
        top = new_top
    tl.store(out + rows, (result / total[:, None]).to(tl.float16))


def launches(cubin):
    """Each kernel's name, a function that launches it, and its result."""
    n, side = 1 << 26, 2048
    module = cupy.RawModule(path=cubin) if cubin else cupy.RawModule(code=KERNELS.read_text())
    torch.manual_seed(0)

    def floats(*shape, dtype=torch.float32):
        return torch.randn(*shape, device="cuda", dtype=dtype)

    def indices(count, top):
        return torch.randint(top, (count,), device="cuda", dtype=torch.int32)

    def raw(name, grid, block, count, *tensors):
        kernel = module.get_function(name)
        arguments = (*(cupy.uint64(each.data_ptr()) for each in tensors), cupy.int32(count))
        return name, lambda kept=tensors: kernel(grid, block, arguments), tensors[-1]

    yield raw("saxpy", (n // 256,), (256,), n, floats(n), floats(n))
    yield raw("gather", (n // 256,), (256,), n, floats(n), indices(n, n), floats(n))
    rows = n // 16
    starts = torch.arange(0, n + 1, 16, device="cuda", dtype=torch.int32)
    yield raw("spmv", (rows // 256,), (256,), rows, starts, indices(n, rows), floats(n), floats(rows), floats(rows))
    yield raw("histogram", (1024,), (256,), n, indices(n, 4096), indices(4096, 1))
    yield raw("stencil", (256, 1024), (32, 8), 8192, floats(n), floats(n))
    for name in ("naive", "tiled"):
        yield raw(name, (side // 32,) * 2, (32, 32), side, *(floats(side, side) for _ in range(3)))
    yield raw("reduce", (n // 256,), (256,), n, floats(n), floats(n // 256))
    groups = [floats(n // 64) for _ in range(64)]
    pointers = torch.tensor([each.data_ptr() for each in groups], device="cuda")
    yield raw("grouped", (256, 64), (256,), n // 64, pointers, floats(n))
    if cubin:
        return
    a, b, c = (floats(4096, 4096, dtype=torch.float16) for _ in range(3))
    yield "matmul", lambda: matmul[32, 32](a, b, c, 4096, 128, num_warps=8), c
    x, y = floats(8192, 4000), floats(8192, 4000)
    yield "softmax", lambda: softmax[8192,](x, y, 4000, 4096), y
    q, k, v, out = (floats(32, 4096, 64, dtype=torch.float16) for _ in range(4))
    yield "attention", lambda: attention[32, 32](q, k, v, out, 4096, 64, 128, 64, num_warps=8), out


def measure(rounds, repeats, cubin):
    """Launches come in rows, so that the GPU never waits for the host."""
    results = {}
    for name, launch, result in launches(cubin):
        launch()
        digest = result.view(torch.int32).sum(dtype=torch.int64).item()
        times = []
        for _ in range(rounds):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            if repeats > 1:
                launch()
            start.record()
            for _ in range(repeats):
                launch()
            end.record()
            end.synchronize()
            times.append(start.elapsed_time(end) / repeats)
        results[name] = (statistics.median(times), digest)
    print(json.dumps(results))


def measured(prefix, rounds, repeats, cubin=""):
    command = [*prefix, sys.executable, __file__, "--measure", str(rounds), str(repeats), cubin]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return json.loads(next(line for line in lines if line.startswith("{")))


def compare(tool):
    bare = measured([], 7, 10)
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        instrumented = measured([tool, "run", "--gpu-checks", "--output", report.name], 7, 10)
        coverage = json.loads(Path(report.name).read_text())["coverage"]
    # What wgmma reads of shared memory is not checked, but all of that kernel's global accesses are.
    if ["wgmma" in each["bounds"].get("reason", "wgmma") for each in coverage] != [True] * len(bare):
        sys.exit(f"Some kernels were not checked: {coverage}")
    memcheck = measured(["compute-sanitizer", "--quiet"], 1, 1)
    ours, theirs = ({name: times[name][0] / bare[name][0] for name in bare} for times in (instrumented, memcheck))
    for name, (time, digest) in bare.items():
        verdict = "equal" if instrumented[name][1] == digest else "DIFFERENT"
        print(f"{name:10}{time:7.3f} ms bare, ours {ours[name]:.2f}, memcheck {theirs[name]:.0f}, {verdict} results")
    mean, other = (statistics.geometric_mean(ratios.values()) for ratios in (ours, theirs))
    print(f"geometric mean: ours {mean:.3f}, memcheck {other:.1f}, which is {other / mean:.1f} times as long")
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        subprocess.run(
            ["nvcc", "-cubin", "-arch=native", "-fdevice-sanitize=memcheck", KERNELS, "-o", cubin.name], check=True
        )
        patched = measured(["compute-sanitizer", "--quiet"], 3, 2, cubin.name)
    ratios = {name: round(time / bare[name][0], 2) for name, (time, _digest) in patched.items()}
    mean, other = statistics.geometric_mean(ours[name] for name in ratios), statistics.geometric_mean(ratios.values())
    print(f"patched at compile time: {ratios}\ngeometric mean of those: ours {mean:.3f}, memcheck {other:.1f}")


if __name__ == "__main__":
    measure(*map(int, sys.argv[2:4]), sys.argv[4]) if sys.argv[1] == "--measure" else compare(sys.argv[1])
