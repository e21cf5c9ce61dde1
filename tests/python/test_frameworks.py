"""Tensors, their names and their places, on a small fake of each framework. Its pool packs tensors at 512 bytes."""

import json
import sys
import textwrap
from pathlib import Path

import pytest
from running import FAKE_DRIVER, FILES, REPOSITORY, configured, launchcheck, marked_line, rules, succeed

KERNELS = REPOSITORY / "tests/programs/tensors.cu"
TRITON = REPOSITORY / "tests/data/triton"
FAKES = {
    "PYTHONPATH": REPOSITORY / "tests/python/fakes/site-packages",
    "FAKE_FILES": FILES,
    "LD_LIBRARY_PATH": FAKE_DRIVER["LD_LIBRARY_PATH"],
}
TORCH = """
import ctypes, functools, os, sys, threading
import fake_driver, torch
from torch import empty, zeros
from torch._ops import BoundFunction, Operator
from triton.runtime.jit import JITFunction

def kernel(name, parameters, **options):
    space = {}
    exec(compile(f"def {name}({parameters}): pass", __file__, "exec"), space)
    return JITFunction(space[name], **options)

as_triton = functools.partial(kernel, image="as_triton.cubin", block=(128,))
scale = kernel("scale", "x, y, a, n")
"""
CUPY = f"""
import cupy, fake_driver
from cupy import RawKernel, Scalar, ndarray
SOURCE = open({str(KERNELS)!r}).read()
TWO = Scalar("float32", 2)
"""


def run(code, preamble=TORCH, *options, env=()):
    Path("program.py").write_text(preamble + textwrap.dedent(code))
    words = ["run", "--output", "r.json", *options, sys.executable, "-B", Path("program.py").resolve()]
    result = launchcheck(*words, env={**FAKES, **dict(env)}, timeout=60)
    report = json.loads(Path("r.json").read_text())
    assert (report["summary"].get("exit_status"), report["summary"].get("blind_spots", [])) == (0, []), result.stderr
    return {**report, "out": result.stdout, "err": result.stderr}


def said(report):
    return [f"{each['severity']}[{each['rule']}]: {each['message']}" for each in report["findings"]]


def causes(report):
    return [each.get("cause", "followed") for each in report["coverage"]]


def line_of(mark):
    return marked_line(Path("program.py"), mark)


# Bounds


def test_one_element_too_many_is_named_with_both_of_its_lines():
    report = run("""
        x, y = zeros(2000), zeros(7, 143)
        scale[(4,)](x, y, 2.0, 1001)
        scale[(4,)](x, y, 2.0, 1002)  # @launch
    """)
    assert said(report) == ["error[buffer-overrun]: scale writes 4 bytes past the end of `y`, float32[7, 143]"]
    finding = report["findings"][0]
    assert (finding["value"], finding["limit"], finding["location"]["line"]) == (4008, 4004, line_of("launch"))
    assert finding["witness"]["location"]["line"] == marked_line(KERNELS, "scale")
    assert causes(report) == ["followed"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        # Straight into a neighbour, with no padding between.
        (
            "y, x = zeros(1024), zeros(2000); scale[(5,)](x, y, 2.0, 1030)",
            "error[buffer-overrun]: scale writes 24 bytes past the end of `y`, float32[1024]",
        ),
        (
            "x = zeros(2000); y = zeros(1000).as_strided([500], [1], 500); scale[(4,)](x, y, 2.0, 501)",
            "error[buffer-overrun]: scale writes 4 bytes past the end of the storage of `y`, float32[500]",
        ),
        (
            "x, y = zeros(1000), zeros(256); kernel('fill_at', 'base, offset')[(1,)](y, -2)",
            "error[buffer-overrun]: fill_at writes 8 bytes before the start of `base`, float32[256]",
        ),
        (
            "x, y = zeros(1000), zeros(2000); kernel('read_ahead', 'x, y, n, read')[(4,)](x, y, 1000, 1024)",
            "warning[buffer-overrun]: read_ahead reads 96 bytes past the end of `x`, float32[1000]",
        ),
        (
            "x, y = zeros(1000), zeros(2000); kernel('read_ahead', 'x, y, n, read')[(4,)](x, y, 1001, 1024)",
            "error[buffer-overrun]: read_ahead reads 96 bytes past the end of `x`, float32[1000]",
        ),
        (
            "x, y = zeros(1000), zeros(2000); kernel('read_ahead', 'x, y, n, read')[(5,)](x, y, 1000, 1025)",
            "error[buffer-overrun]: read_ahead reads 100 bytes past the end of `x`, float32[1000]",
        ),
        # A smaller tensor has taken the place of the one that was right.
        (
            "x = zeros(2000); scale[(4,)](x, zeros(1001), 2.0, 1001); scale[(4,)](x, zeros(1000), 2.0, 1001)",
            "error[buffer-overrun]: scale writes 4 bytes past the end of `y`, float32[1000]",
        ),
    ],
)
def test_overruns(code, expected):
    assert said(run(code)) == [expected]


def real_triton(name, parameters, shared=0):
    image = str(TRITON / f"{name}.ptx")
    return f"as_triton({name!r}, {parameters + ', scratch, profile'!r}, image={image!r}, shared={shared})"


@pytest.mark.parametrize("options", [[], ["--gpu-checks"]])
@pytest.mark.parametrize(("stride", "rows", "severity"), [(28, 8, "error"), (40, 6, "error"), (132, 2, "warning")])
def test_a_write_into_the_next_tensor_is_an_error_unless_an_argument_is_the_distance(stride, rows, severity, options):
    fill_rows = real_triton("fill_rows", "out, stride")
    code = f"out, victim = zeros(8, 16), zeros(8, 16); {fill_rows}[({rows},)](out, {stride}, 0, 0)"
    report = run(code, TORCH, *options, env={"FAKE_CUDA_OFFSET": 560 if severity == "error" else 0})
    assert [(each["severity"], each["count"]) for each in report["findings"]] == [(severity, 1)]


@pytest.mark.parametrize("options", [[], ["--gpu-checks"]])
def test_a_read_of_padding_that_decides_a_mask_is_an_error(options):
    launch = real_triton("segment_sums", "x, starts, out") + "[(2,)](zeros(32), zeros(4), zeros(2), 0, 0)"
    assert said(run(launch, TORCH, *options)) == [
        "error[buffer-overrun]: segment_sums reads 8 bytes past the end of `starts`, float32[4]"
    ]


@pytest.mark.parametrize(("length", "count"), [(47, 0), (48, 1)])
def test_a_read_of_padding_that_becomes_an_index_by_an_or_is_an_error(length, count):
    decode = real_triton("paged_decode", "q, k, v, tables, lengths, out, stride", shared=2048)
    report = run(f"""
        tables, lengths = zeros(1, 3, dtype="int32"), zeros(1, dtype="int32")
        fake_driver.cuda.cuMemcpyHtoD_v2(ctypes.c_uint64(lengths.data_ptr()), bytes([{length}]), ctypes.c_uint64(1))
        {decode}[(1,)](zeros(1, 64), zeros(512, 64), zeros(512, 64), tables, lengths, zeros(1, 64), 3, 0, 0)
    """)
    assert said(report) == ["error[buffer-overrun]: paged_decode reads `tables[1, 0]`, of shape [1, 3]"] * count


@pytest.mark.parametrize(
    "code",
    [
        "x = zeros(1000); scale[(4,)](x, zeros(1000).as_strided([10], [1]), 2.0, 1000)",
        "x, y = zeros(128), zeros(256); kernel('fill_at', 'base, offset')[(1,)](x, 128)",
        "x, y = zeros(256), zeros(256); kernel('fill_at', 'base, offset')[(1,)](x.as_strided([0], [1], 256), -256)",
        # A block from raw_alloc lies where a small tensor was, also after an allocation has thrown.
        "zeros(10); torch.pool.fake_allocate(1 << 30); raw = torch.pool.fake_raw_alloc(4000); "
        "scale[(4,)](zeros(1000), raw, 2.0, 1000)",
    ],
    ids=["past a view", "a base for offsets", "from the end", "raw_alloc"],
)
def test_what_is_no_overrun(code):
    assert said(run(code)) == []


def test_a_pool_that_is_not_as_expected_is_left_alone_and_named():
    report = run("scale[(4,)](zeros(2000), zeros(1001), 2.0, 1002)", env={"FAKE_POOL": "other_torch"})
    assert (said(report), causes(report)) == ([], ["pool"])


def test_a_freed_tensor_is_no_known_buffer():
    report = run("x = zeros(1000); scale[(4,)](x, zeros(1000).data_ptr(), 2.0, 1000)")
    assert (said(report), causes(report)) == ([], ["unknown-buffer"])


def test_a_graph_loses_only_what_the_user_frees_of_what_it_was_given():
    report = run("""
        x, managed, again = zeros(1000), [zeros(1000)], zeros(1000)
        with fake_driver.capture() as replays:
            temporary = zeros(1000)
            for source in (x, managed[0], again):
                scale[(4,)](source, temporary, 2.0, 1000)
        del source, again  # As resize_(0) does
        again = zeros(1000)
        del temporary
        torch.drop(managed)
        replays[0]()
        del x  # @free
        replays[0]()  # @replay
    """)
    assert rules(report) == ["graph-freed-memory"]
    finding = report["findings"][0]
    assert finding["count"] == 1 and "a tensor of 4000 bytes" in finding["notes"][0]
    assert (finding["location"]["line"], finding["related"][0]["location"]["line"]) == (
        line_of("replay"),
        line_of("free"),
    )


@pytest.mark.parametrize(("replay", "count"), [("replays[0]()", 1), ("torch.call(torch.call, replays[0])", 0)])
def test_a_graphs_tensor_is_lost_though_another_has_its_block_unless_a_library_replays(replay, count):
    report = run(f"""
        x, y = zeros(1000), zeros(1000)
        with fake_driver.capture() as replays:
            scale[(4,)](x, y, 2.0, 1000)
        address = x.data_ptr()
        del x
        other = zeros(1000)
        assert other.data_ptr() == address
        {replay}
    """)
    assert rules(report) == ["graph-freed-memory"] * count
    assert all("Another tensor has that memory now" in each["notes"][-1] for each in report["findings"])


# Triton's own ways


def test_an_unmasked_store_is_told_in_tritons_terms():
    report = run("as_triton('unmasked', 'out')[(4,)](zeros(1000))")
    assert said(report) == ["error[buffer-overrun]: unmasked writes 96 bytes past the end of `out`, float32[1000]"]
    assert report["findings"][0]["fix"]["text"] == "Give this tl.store a mask."
    assert report["findings"][0]["witness"]["location"] == {"file": "/project/kernels.py", "line": 9}


@pytest.mark.parametrize(("count", "is_short"), [(768, False), (769, True), (896, True), (1023, True)])
def test_a_grid_of_programs_that_was_rounded_down(count, is_short):
    report = run(f"as_triton('masked', 'out, n')[(3,)](zeros({count}), {count})")
    fixes = [each["fix"]["text"] for each in report["findings"]]
    assert fixes == ["Round the grid up, with triton.cdiv: 4, not 3."] * is_short


def test_a_masked_load_has_the_line_at_which_its_block_of_assembly_begins():
    finding = run('as_triton("masked_load", "x, out")[(1,)](zeros(198), zeros(256))')["findings"][0]
    assert finding["witness"]["location"]["line"] == 21


def test_a_scalar_for_each_program_says_nothing_of_the_grid():
    assert said(run("as_triton('with_sums', 'out, sums, n')[(4,)](zeros(512), zeros(8), 512)")) == []


@pytest.mark.parametrize("programs", [1, 4])
def test_a_state_that_the_last_program_stores_says_nothing_of_the_grid(programs):
    launch = f"as_triton('with_state', 'out, state, last')[({programs},)](zeros(1024), zeros(128), {programs - 1})"
    assert said(run(launch)) == []


@pytest.mark.parametrize(("rows", "expected"), [(40, []), (41, ["grid-too-small"])])
def test_the_program_past_the_grid_may_only_begin_the_next_batch(rows, expected):
    assert rules(run(f"as_triton('triangles', 'out, rows')[(3, 40)](zeros({3 * rows * 128}), {rows})")) == expected


@pytest.mark.parametrize(("writers", "expected"), [(32, []), (64, ["global-race"])])
def test_spare_warps_race_only_if_they_store_what_they_read(writers, expected):
    report = run(f"as_triton('in_place', 'x, copies, writers')[(1,)](zeros(32), zeros(128), {writers})")
    assert rules(report) == expected
    assert all("tl.debug_barrier()" in each["fix"]["text"] for each in report["findings"])


# Layouts and types

ROWS = "kernel('copy_rows', 'x, y, columns, row_stride, column_stride')"
SLICED = "zeros(64, 300).as_strided([64, 100], [300, 1], 100)"
PERMUTED = "zeros(6400).as_strided([64, 100], [1, 64])"
SQUARE = "zeros({0}, {0}).as_strided([{0}, {0}], [1, {0}]), zeros({0}, {0}), {0}"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            f"for x in zeros(64, 300), {SLICED}: scale[(25,)](x, zeros(64, 100), 2.0, 6400)",
            "scale walks `x`, float32[64, 100], as if it were dense, but its strides are (300, 1)",
        ),
        (
            f"scale[(25,)](zeros(64, 100), {PERMUTED}, 2.0, 6400)",
            "scale walks `y`, float32[64, 100], just as it walks `x`, but their strides are (1, 64) and (100, 1)",
        ),
        (
            f"Operator('scale', (25,), (256,))({SLICED}, zeros(64, 100), 2.0, 6400)",
            "scale walks the operator's argument 0, float32[64, 100], as if it were dense, "
            "but its strides are (300, 1)",
        ),
        (
            "x, y = zeros(64, 100), zeros(64, 100)\n"
            "for out in (y, y, y.as_strided([64, 100], [1, 64])): scale[(25,)](x, out, 2.0, 6400)",
            "scale walks `y`, float32[64, 100], just as it walks `x`, but their strides are (1, 64) and (100, 1)",
        ),
        (f"scale[(25,)]({PERMUTED}, {PERMUTED}, 2.0, 6400)", None),
        (f"{ROWS}[(64,)]({SLICED}, zeros(64, 100), 100, 300, 1)", None),
        (f"{ROWS}[(64,)]({SLICED}, zeros(64, 128), 128, 300, 1)", None),
        (f"{ROWS}[(64,)]({PERMUTED}, zeros(64, 100), 100, 1, 64)", None),
        (f"{ROWS}[(64,)](zeros(100).as_strided([64, 100], [0, 1]), zeros(64, 100), 100, 0, 1)", None),
        (f"kernel('transpose', 'x, y, side')[(1, 1)]({SQUARE.format(16)})", None),
        (f"kernel('transpose', 'x, y, side')[(4, 4)]({SQUARE.format(64)})", None),
    ],
)
def test_layouts(code, expected):
    assert said(run(code)) == ([f"warning[tensor-layout]: {expected}"] if expected else [])


@pytest.mark.parametrize(
    ("code", "fix"),
    [
        (f"scale[(25,)]({SLICED}, zeros(64, 100), 2.0, 6400)", "Pass a contiguous copy of `x`."),
        (
            f"scale[(25,)](zeros(64, 100), {PERMUTED}, 2.0, 6400)",
            "Allocate `y` contiguous, with empty(shape) rather than empty_like.",
        ),
        (
            f"kernel('flip_sign', 'x, n')[(25,)]({SLICED}, 6400)",
            "Pass a contiguous copy of `x` and copy the result back.",
        ),
    ],
)
def test_a_copy_mends_the_layout_only_of_what_the_kernel_reads(code, fix):
    assert [each["fix"]["text"] for each in run(code)["findings"]] == [fix + " Or give the kernel its strides."]


@pytest.mark.parametrize(
    ("code", "is_found"),
    [
        ("bound.call(x, permuted, 2.0, 6400, given=[x, permuted])", True),
        ("bound.call(x, permuted, 2.0, 6400, given=[x], made=permuted)", True),
        ("bound.call(x, dense, 2.0, 6400, given=[x], made=dense)", False),
        # The function has made a contiguous copy of its argument.
        ("bound.call(x, dense, 2.0, 6400, given=[x, permuted])", False),
        # The second call has only pointers.
        ("for n, given in (0, [x, permuted]), (6400, []): bound.call(x, permuted, 2.0, n, given=given)", False),
    ],
)
def test_layouts_in_a_function_that_pybind11_has_bound(code, is_found):
    start = (
        f"bound, x, dense, permuted = BoundFunction('scale', (25,), (256,)), zeros(64, 100), zeros(64, 100), {PERMUTED}"
    )
    expected = (
        "warning[tensor-layout]: scale walks the tensor of argument 1, float32[64, 100], just as it walks the tensor "
        "of argument 0, but their strides are (1, 64) and (100, 1)"
    )
    assert said(run(f"{start}\n{code}")) == [expected] * is_found


def test_a_pinned_tensor_has_the_bounds_that_were_asked_for_each_time():
    report = run("""
        x = zeros(1000)
        scale[(4,)](x, torch.pinned(1000), 2.0, 1000)
        scale[(4,)](x, torch.pinned(600), 2.0, 601)
        scale[(4,)](x, torch.pinned(900), 2.0, 900)
    """)
    assert said(report) == ["error[buffer-overrun]: scale writes 4 bytes past the end of `y`, float32[600]"]
    assert causes(report) == ["followed"]


def test_an_overrun_that_follows_from_a_wrong_type_names_that_cause():
    report = run("Operator('scale', (4,), (256,))(zeros(1000, dtype='float16'), zeros(1000), 2.0, 1000)")
    assert rules(report) == ["argument-type", "buffer-overrun"]
    cause, overrun = report["findings"]
    assert overrun["fix"]["text"] == f"First mend the likely cause: {cause['message']}."


@pytest.mark.parametrize(("dtype", "before"), [("float16", ["argument-type", "buffer-overrun"]), ("float32", [])])
def test_an_instrumented_kernels_overrun_names_that_cause_too(dtype, before):
    code = f"Operator('scale', (30,), (256,))(zeros(7680, dtype='{dtype}'), zeros(7680), 2.0, 7680)"
    report = run(code, TORCH, "--gpu-checks", env={"FAKE_CUDA_OFFSET": -4})
    assert rules(report) == [*before, "buffer-overrun"]
    from_gpu = report["findings"][-1]
    assert (from_gpu["severity"], "--gpu-checks" in from_gpu["notes"][-1]) == ("error", True)
    assert from_gpu["fix"]["text"].startswith("First mend the likely cause: scale takes") == bool(before)


def test_an_instrumented_kernels_overrun_names_the_element():
    code = "scale[(4,)](zeros(10, 100), zeros(10, 100), 2.0, 1000)"
    (finding,) = run(code, TORCH, "--gpu-checks", env={"FAKE_CUDA_OFFSET": 4096 + 4820})["findings"]
    assert finding["notes"][0] == "That is `y[12, 5]`, by the shape [10, 100] of the kernel's first launch."


def test_an_operators_type_is_judged_and_tritons_cast_is_not():
    arguments = "(zeros(1000, dtype='int32'), zeros(1000), 2.0, 1000)"
    assert said(run(f"scale[(4,)]{arguments}")) == []
    assert said(run(f"Operator('scale', (4,), (256,)){arguments}")) == [
        "warning[argument-type]: scale takes the operator's argument 0, int32[1000], for an array of float32"
    ]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("scale", "x, y, TWO, 1000", None),
        ("scale", "x, y, 0, Scalar('int32', 1000)", None),
        ("scale", "x, y, 2.0, 1000", "reads `a` as the float32 0, but was given the float64 2.0"),
        ("scale", "x, y, Scalar('int32', 2), 1000", "reads `a` as the float32 2.8026e-45, but was given the int32 2"),
        ("scale", "x, y, TWO, 1000.0", "reads `n` as the int32 0, but was given the float64 1000.0"),
        ("scale", "x, y, TWO, 2**32 + 1000", "reads `n` as the int32 1000, but was given the int64 4294968296"),
        ("scale", "x, y, x, 1000", "reads `a` as the float32 0, but was given an array"),
        ("scale", "ndarray(1000, 'float64'), y, TWO, 1000", "takes `x`, float64[1000], for an array of float32"),
        ("scale", "x, ndarray(1000, 'int32'), TWO, 1000", "takes `y`, int32[1000], for an array of float32"),
        ("scale", "ndarray(500, 'complex64'), y, TWO, 1000", None),
        (
            "scale_in_loop",
            "ndarray(9000, 'float64'), ndarray(9000), TWO, 9000",
            "takes `x`, float64[9000], for an array of float32",
        ),
        ("copy", "ndarray(1000, 'int32'), y, 1000", None),
        ("flip_sign", "x, 1000", None),
        ("narrow", "ndarray(999, 'int64'), ndarray(999, 'int32'), 500", None),
    ],
)
def test_cupys_types(name, arguments, expected):
    code = f"x, y = ndarray(1000), ndarray(1000); RawKernel(SOURCE, '{name}')((4,), (256,), ({arguments}))"
    report = run(code, CUPY)
    assert said(report) == ([f"warning[argument-type]: {name} {expected}"] if expected else [])
    assert causes(report) == ["followed"]


# Code that is compiled at run time


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_raw_kernel_is_compiled_once_and_knows_its_first_array(is_cached):
    code = f"""
        y, x = ndarray(1001), ndarray(2000)
        scale = RawKernel(SOURCE, "scale", is_cached={is_cached})
        for count in (1001, 1002):
            scale((4,), (256,), (x, y, TWO, count))  # @launch
        print(len(cupy.compilations))
    """
    report = run(code, CUPY)
    assert said(report) == ["error[buffer-overrun]: scale writes 4 bytes past the end of `y`, float32[1001]"]
    assert (report["out"], report["findings"][0]["location"]["line"]) == ("1\n", line_of("launch"))


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_raw_kernel_is_instrumented_with_dry_runs_off(is_cached):
    code = f"RawKernel(SOURCE, 'scale', is_cached={is_cached})((4,), (256,), (ndarray(1000), ndarray(1000), TWO, 1000))"
    report = run(code, CUPY, env={"LAUNCHCHECK_GPU_CHECKS": 1, "LAUNCHCHECK_DRY_RUN": "off"})
    assert [each["bounds"]["checked"] for each in report["coverage"]] == ["gpu"]


def test_source_that_no_longer_gives_the_cached_code_is_not_used():
    code = "RawKernel(SOURCE, 'scale', ('changed',), True)((4,), (256,), (ndarray(10), ndarray(10), TWO, 1000))"
    report = run(code, CUPY)
    assert (said(report), causes(report)) == ([], ["no-ptx"])
    assert report["coverage"][0]["remedy"] == 'Compile it with options=("-lineinfo",).'


def test_a_cupy_that_is_not_as_expected_is_left_alone():
    code = "RawKernel(SOURCE, 'scale')((4,), (256,), (ndarray(1002), ndarray(1001), TWO, 1002))"
    assert said(run(code, CUPY, env={"FAKE_OTHER_CUPY": 1})) == []


def test_an_array_whose_memory_was_freed_by_hand_leaves_no_bounds_behind():
    code = """
        x, arena = ndarray(1000), fake_driver.allocate(8192)
        places = [arena, arena + 512]
        fake_driver.allocate = lambda size: places.pop()
        small = ndarray(100)
        small.data.mem.ptr = 0  # As PooledMemory.free() does.
        del small
        large = ndarray(2048)
        RawKernel(SOURCE, "scale")((4,), (256,), (x, Scalar("int64", large.data.ptr + 512), TWO, 1000))
    """
    assert said(run(code, CUPY)) == []


def test_an_array_that_is_freed_under_a_graph():
    code = """
        x, y, scale = ndarray(1000), ndarray(1000), RawKernel(SOURCE, "scale")
        with fake_driver.capture() as replays:
            scale((4,), (256,), (x, y, TWO, 1000))
        del y
        replays[0]()
    """
    (finding,) = run(code, CUPY)["findings"]
    assert finding["rule"] == "graph-freed-memory"
    assert finding["fix"]["text"].endswith("in place, as in x[...] = new.")


def test_a_refused_launch_is_mended_in_the_frameworks_own_words():
    swapped = run("RawKernel(SOURCE, 'fill_at')((256,), (4096,), (ndarray(4096), 0))", CUPY)
    assert "The grid comes first: kernel(grid, block, arguments)." in swapped["findings"][0]["fix"]["text"]
    assert "tl.program_id(1)" in run("scale[(1, 70000)](zeros(1), zeros(1), 2.0, 1)")["findings"][0]["fix"]["text"]
    code = """
        from numba.cuda.dispatcher import Kernel
        def fill_array(value, out): pass
        Kernel(fill_array).launch(0, 0, 1000)
    """
    assert "(n + block - 1) // block" in run(code, "")["findings"][0]["fix"]["text"]


def test_numba_gives_its_ptx_and_its_names():
    code = """
        from numba.cuda.dispatcher import Kernel
        def fill_array(value, out): pass
        Kernel(fill_array).launch(4, 0, 1000)
    """
    expected = "error[buffer-overrun]: fill_array writes 96 bytes past the end of `out`, float32[1000]"
    assert said(run(code, "")) == [expected]


@pytest.mark.parametrize(("is_given_up", "cause"), [(False, "followed"), (True, "no-ptx")])
def test_ptx_that_went_into_a_link(is_given_up, cause):
    report = run(f"""
        cuda, link, cubin = fake_driver.cuda, ctypes.byref(ctypes.c_void_p()), ctypes.c_void_p()
        pieces = [fake_driver.image(each) for each in ("tensors.ptx", "tensors_bare.cubin")]
        for ptx in (pieces[0], b".version 8.0"):
            cuda.cuLinkAddData_v2(link, 1, ptx, len(ptx), None, 0, None, None)
        if {is_given_up}: cuda.cuLinkDestroy(link)
        cuda.cuLinkAddData_v2(link, 0, pieces[1], len(pieces[1]), None, 0, None, None)
        cuda.cuLinkComplete(link, ctypes.byref(cubin), None)
        scale.function = fake_driver.load(cubin, "scale")
        scale[(4,)](zeros(1000), zeros(1000), 2.0, 1000)
    """)
    assert causes(report) == [cause]


@pytest.mark.parametrize(
    ("folder", "remedy"),
    [
        ("build", "Add -lineinfo to CMAKE_CUDA_FLAGS."),
        (
            "site-packages/kernels",
            "Of installed machine code, only --gpu-checks=all checks the bounds, and nothing checks races.",
        ),
    ],
)
def test_a_library_with_no_ptx_is_told_its_builds_flag_unless_it_is_installed(folder, remedy):
    Path(folder).mkdir(parents=True)
    Path(folder, "CMakeCache.txt").write_text("# A cache.\nCMAKE_CUDA_FLAGS:STRING=\n")
    Path(folder, "k.cubin").write_bytes((FILES / "images/tensors_bare.cubin").read_bytes())
    report = run(
        f"""
        module = ctypes.c_void_p()
        fake_driver.cuda.cuModuleLoad(ctypes.byref(module), os.path.abspath("{folder}/k.cubin").encode())
        fake_driver.cuda.cuModuleGetFunction(ctypes.byref(scale.function), module, b"scale")
        words, kept = fake_driver.launch_words(scale.function, (1,), (32,), [0, 0, 0, 0])
        fake_driver.cuda.cuLaunchKernel(*words)
    """,
        TORCH,
        "--own",
        "k.cubin",
    )
    assert report["coverage"][0]["remedy"] == remedy


# Places


def test_a_backward_pass_is_at_its_call():
    report = run("""
        x = zeros(1000)
        torch.backward(scale[(4,)], x, zeros(1000), 2.0, 1000)
        torch.backward(scale[(4,)], x, zeros(999), 2.0, 1000)  # @backward
    """)
    assert [each["location"]["line"] for each in report["findings"]] == [line_of("backward")]


def test_an_installed_kernel_gets_no_warning_unless_it_is_claimed():
    code = f"""
        scale.fn.__code__ = scale.fn.__code__.replace(co_filename="/venv/site-packages/fast/ops.py")
        scale[(25,)]({SLICED}, zeros(64, 100), 2.0, 6400)
    """
    assert rules(run(code)) == []
    assert rules(run(code, TORCH, "--own", "fast/")) == ["tensor-layout"]


def test_under_torch_compile_both_lines_are_the_users():
    source = "def unmasked(out):\n    i = tl.arange(0, 256)\n    tl.store(out + i, 1.0)\n"
    Path("kernels.py").write_text("import triton\n@triton.jit\n" + source)
    Path("namesake.py").write_text("def unmasked(out):\n    pass\n")
    generated = Path("torchinductor_me").absolute()
    generated.mkdir()
    (generated / "copy.py").write_text("\n" * 6 + source)
    (generated / "module.py").write_text(
        f"""# Original path: {Path("namesake.py").absolute()}:1
# Original path: {Path("kernels.py").absolute()}:2
exec("def launcher(launch, words): launch(words)")
def call(launch, words): launcher(launch, words)
"""
    )
    report = run(f"""
        sys.path.append({str(generated)!r})
        import module
        ptx = open({str(KERNELS.with_name("as_triton.ptx"))!r}).read()
        copy = fake_driver.load(ptx.replace("/project/kernels.py", "{generated}/copy.py").encode(), "unmasked")
        out = zeros(1000)
        words, kept = fake_driver.launch_words(copy, (4,), (128,), [out.data_ptr()])
        module.call(torch.launch_compiled, words)  # @call
    """)
    finding = report["findings"][0]
    assert (finding["location"]["line"], causes(report)) == (line_of("call"), ["followed"])
    assert [finding["witness"]["location"][key] for key in ("file", "line")] == ["kernels.py", 5]


# Faults


FIVE_KERNELS = """
    x = zeros(1000)
    kernel("fault_by_assert", "x, fails")[(1,)](x, 1)  # @guilty
    for name in ("copy", "narrow", "transpose"):
        kernel(name, "x, y, n")[(1,)](x, zeros(1000), 16)
    scale[(1,)](x, x, 2.0, 1)
    fake_driver.cuda.cuCtxSynchronize()  # @messenger
"""


def fault_text(report):
    return "error[" + report["err"].split("error[")[1].split("\n\n")[0]


def test_the_kernel_that_the_assert_names_is_the_only_suspect():
    report = run(FIVE_KERNELS, env={"FAKE_CUDA_ASSERTS_IN": "void fault_by_assert(float *, int)"})
    (fault,) = report["findings"]
    assert [each["kernel"] for each in fault["suspects"]] == ["fault_by_assert"]
    assert "The assert `i < n` failed in thread (2, 0, 0) of block (0, 0, 0)." in fault["notes"]
    assert "/src/kernels.cu:5: void fault_by_assert(float *, int): block: [0,0,0]" in report["err"]
    lines = fault_text(report).splitlines()
    assert len(lines) <= 15
    assert [each for each in lines if "@guilty" in each] == [lines[2]]
    assert "messenger" in lines[-2] and f"program.py:{line_of('messenger')}" in lines[-1]
    assert "fix" not in fault


def test_with_no_evidence_three_suspects_are_shown_and_the_latest_is_first():
    report = run(FIVE_KERNELS, env={"FAKE_CUDA_ASSERTS_IN": "void elsewhere()"})
    (fault,) = report["findings"]
    assert fault["message"] == "one of 5 suspects failed an assert, perhaps this one"
    assert (fault["kernel"], fault["location"]) == ("scale", fault["suspects"][0]["location"])
    text = fault_text(report)
    assert "   3. narrow" in text and "   4. " not in text and "and 2 more suspects" in text


GUILTY_AMONG_OTHERS = """
    check = kernel("fault_by_assert", "x, fails")
    x = zeros(1000)
    for _ in range(100):
        check[(1,)](x, 0)  # @first
    fake_driver.cuda.cuCtxSynchronize()
"""


def test_a_suspect_has_the_line_of_its_own_launch():
    code = GUILTY_AMONG_OTHERS + "    check[(1,)](x, 1)  # @guilty\n    fake_driver.cuda.cuCtxSynchronize()\n"
    (fault,) = run(code)["findings"]
    assert (fault["location"]["line"], fault["suspects"][0]["exact_location"]) == (line_of("guilty"), True)


def test_a_line_that_is_not_sure_has_its_candidates():
    code = "    check[(1,)](x, 1)  # @guilty\n    for _ in range(2):\n        check[(1,)](x, 0)  # @other\n"
    report = run(GUILTY_AMONG_OTHERS + code + "    fake_driver.cuda.cuCtxSynchronize()\n")
    (suspect,) = report["findings"][0]["suspects"]
    assert (suspect["location"]["line"], suspect["exact_location"]) == (line_of("guilty"), False)
    assert [each["line"] for each in suspect["other_locations"]] == [line_of("other")]
    assert "launched from one of 2 lines" in report["err"] and f"--> or program.py:{line_of('other')}" in report["err"]


def test_code_that_comes_back_at_the_same_address_has_its_own_line():
    """A notebook compiles each statement of a cell by itself."""
    code = """
    for line in range(1, 51):
        fake_driver.cuda.cuCtxSynchronize()
        exec(compile("\\n" * (line - 1) + "check[(1,)](x, line // 50)", "cell.py", "exec"))
    fake_driver.cuda.cuCtxSynchronize()
    """
    (fault,) = run(GUILTY_AMONG_OTHERS + code)["findings"]
    assert (Path(fault["location"]["file"]).name, fault["location"]["line"]) == ("cell.py", 50)


def test_a_call_within_a_library_has_the_librarys_line_too():
    Path("site-packages").mkdir()
    Path("site-packages/layers.py").write_text("def forward(kernel, x):\n    kernel[(1,)](x, 1)\n")
    code = """
    sys.path.append(os.path.abspath("site-packages"))
    __import__("layers").forward(check, x)  # @guilty
    fake_driver.cuda.cuCtxSynchronize()
    """
    report = run(GUILTY_AMONG_OTHERS + code)
    (fault,) = report["findings"]
    assert (fault["location"]["line"], fault["library_location"]["line"]) == (line_of("guilty"), 2)
    assert "within a library, site-packages/layers.py:2 in forward" in report["err"]


# As a guest


def test_nothing_is_imported_and_an_error_in_a_reader_is_no_error_of_the_programs():
    report = run("""
        before = set(sys.modules)
        kernel("copy", "x, y, n")[(1,)](zeros(1000), zeros(1000), 16)
        del torch.Tensor.stride
        scale[(4,)](zeros(1000), zeros(999), 2.0, 1000)
        print(set(sys.modules) - before)
    """)
    assert report["out"] == "set()\n"
    assert said(report) == [
        "error[buffer-overrun]: scale writes 4 bytes past the end of the tensor of argument 1, which has 3996"
    ]


def test_an_audit_hook_that_forbids_compiling_is_not_heard_of_by_the_program():
    report = run("""
        import time
        def forbid(event, _):
            if event == "compile": raise RuntimeError("no compiling")
        sys.addaudithook(forbid)
        scale[(4,)](zeros(1000), zeros(999), 2.0, 1000)
        for _ in range(10): time.sleep(0.01)
    """)
    assert rules(report) == ["buffer-overrun"]


@pytest.mark.parametrize(
    ("signal", "handler", "exception"),
    [
        ("SIGINT", "time_out", "KeyboardInterrupt"),
        *[("SIGALRM", each, "TimeoutError") for each in ["time_out", "functools.partial(time_out, 1)", "Timer()"]],
    ],
)
def test_a_signals_exception_in_our_script_reaches_the_program(signal, handler, exception):
    report = run(f"""
        import signal, time
        def time_out(*_): raise TimeoutError
        class Timer:
            def __call__(self, *_): raise TimeoutError
        signal.signal(signal.SIGALRM, {handler})
        signal.signal(signal.SIGINT, signal.default_int_handler)
        torch.Tensor.stride = lambda self: signal.raise_signal(signal.{signal})
        try:
            scale[(4,)](zeros(1000), zeros(1000), 2.0, 1000)
            for _ in range(100): time.sleep(0.01)
        except {exception}:
            print("caught")
    """)
    assert report["out"] == "caught\n"


def test_threads_and_forks_while_tensors_come_and_go():
    report = run("""
        import warnings; warnings.simplefilter("ignore")
        def work():
            for count in range(1, 300):
                scale[(2,)](zeros(count), zeros(count), 2.0, min(count, 256))
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads: thread.start()
        for _ in range(5):
            if os.fork() == 0: os._exit(0)
            os.wait()
        for thread in threads: thread.join()
        kept = zeros(10)
        if os.fork() == 0:
            del kept
            os._exit(0)
        assert os.wait()[1] == 0
    """)
    assert (said(report), report["summary"]["launches"]) == ([], 4 * 299)


def test_the_interpreter_ends_while_a_daemon_thread_is_in_our_script():
    run("""
        import time
        inside = threading.Event()
        def dawdle(self):
            inside.set()
            while True: time.sleep(0.001)
        class Slow:
            def __del__(self, sleep=time.sleep): sleep(0.1)
        sys.modules["slow"] = Slow()
        torch.Tensor.stride = dawdle
        threading.Thread(target=scale[(4,)], args=(zeros(1000), zeros(1000), 2.0, 1000), daemon=True).start()
        inside.wait()
    """)


# Between launches


def test_a_tensor_is_unwritten_although_its_block_was_written_before():
    report = run("""
        y = zeros(1000)
        scale[(4,)](zeros(1000), y, 2.0, 1000)
        scale[(4,)](empty(1000), y, 2.0, 1000)  # @launch
    """)
    (finding,) = report["findings"]
    assert finding["message"].endswith("reads bytes 3072 to 3075 of `x`, which nothing has written")
    assert (finding["location"]["line"], "zeros in place of empty" in finding["fix"]["text"]) == (
        line_of("launch"),
        True,
    )


@pytest.mark.parametrize("is_current", [True, False])
def test_a_launch_on_the_default_stream_races_only_while_pytorch_works_on_another(is_current):
    report = run(f"""
        x, y, side = zeros(1000), zeros(1000), ctypes.c_void_p()
        fake_driver.cuda.cuCtxSynchronize()
        fake_driver.cuda.cuStreamCreate(ctypes.byref(side), 1)
        fake_driver.stream = side
        function = fake_driver.load(fake_driver.image("tensors_bare.cubin"), "flip_sign")
        words, kept = fake_driver.launch_words(function, (4,), (256,), [x.data_ptr(), 1000])
        torch.launch_compiled([each.value for each in words])  # @operator
        fake_driver.stream = ctypes.c_void_p()
        torch.set_stream(side if {is_current} else None)
        scale[(4,)](x, y, 2.0, 1000)  # @launch
    """)
    assert rules(report) == ["stream-race"] * is_current
    for finding in report["findings"]:
        lines = [finding["location"]["line"], finding["related"][0]["location"]["line"]]
        assert lines == [line_of("launch"), line_of("operator")]
        assert finding["fix"]["text"].startswith("Launch on PyTorch's current stream.")


# Two kernels of which only the arguments are known

BARE = """
namespace at::native {
__global__ void copy(char* out, char* in) { *out = *in; }
}
__global__ void produce(float* out, float* in) { *out = *in; }
__global__ void consume(float* out, const float* in) { *out = *in; }
"""
ON_STREAMS = """
cuda, code = fake_driver.cuda, open({path!r}, "rb").read()
SYMBOLS = dict(pytorchs="_ZN2at6native4copyEPcS1_", produce="_Z7producePfS_", consume="_Z7consumePfPKf")
x, y, z = zeros(1000), zeros(1000), zeros(1000)
first, second = ctypes.c_void_p(), ctypes.c_void_p()
for each in first, second:
    cuda.cuStreamCreate(ctypes.byref(each), 1)
cuda.cuCtxSynchronize()

def launch(name, stream, *tensors):
    fake_driver.stream = stream
    words, kept = fake_driver.launch_words(fake_driver.load(code, SYMBOLS[name]), (1,), (1,), torch.words_of(tensors))
    torch.launch_compiled([each.value for each in words])
"""


@pytest.fixture(scope="module")
def on_streams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    (folder / "bare.cu").write_text(BARE)
    succeed(configured("NVCC"), "-cubin", "-arch=sm_90", "bare.cu", cwd=folder)
    return lambda code: run(code, TORCH + ON_STREAMS.format(path=str(folder / "bare.cubin")))


@pytest.mark.parametrize("waits", [False, True])
def test_a_block_that_is_handed_out_again_races_with_the_last_owners_use(on_streams, waits):
    report = on_streams(f"""
        old = zeros(1000)
        cuda.cuCtxSynchronize()
        launch("pytorchs", first, y, old)
        del old
        if {waits}:
            cuda.cuStreamSynchronize(first)
        launch("pytorchs", second, empty(500), x)
    """)
    expected = (
        "warning[stream-race]: copy is given a tensor of 2000 bytes, whose memory copy on another stream may still be "
        "using for an older tensor"
    )
    assert said(report) == [expected] * (not waits)
    for finding in report["findings"]:
        assert finding["fix"]["text"].startswith("Call tensor.record_stream(first) before the free")
        assert finding["related"][1]["text"] == "The older tensor was freed after this work was started."


def test_a_pointer_to_the_end_of_a_tensor_is_no_use_of_the_next(on_streams):
    report = on_streams("""
        used, old = zeros(1024), zeros(1024)
        cuda.cuCtxSynchronize()
        launch("produce", first, used, used.data_ptr() + 4096)
        del old
        launch("pytorchs", second, empty(1024), x)
    """)
    assert rules(report) == []


def test_a_new_tensor_races_with_its_blocks_last_use_from_before_there_was_a_second_stream(on_streams):
    report = on_streams("""
        launch("pytorchs", ctypes.c_void_p(), y, z)
        del z
        launch("pytorchs", second, empty(1000), x)
    """)
    assert [each["message"].endswith("for an older tensor") for each in report["findings"]] == [True]


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ('launch("pytorchs", first, new, x); launch("pytorchs", second, y, new)', 1),
        (
            'launch("pytorchs", first, new, x); launch("pytorchs", first, y, new); launch("pytorchs", second, z, new)',
            1,
        ),
        ('launch("produce", first, new, x); launch("consume", second, y, new)', 1),
        ('launch("produce", first, new, x); launch("produce", second, new, z)', 0),  # Each may write a half.
        ('launch("produce", first, new, x); launch("consume", second, x, new)', 0),  # x may be a flag.
        ('launch("pytorchs", first, empty(9), new); launch("pytorchs", second, y, new)', 0),  # Both may only read.
        ('launch("pytorchs", first, y, x); launch("pytorchs", first, y, new); launch("pytorchs", second, z, new)', 0),
    ],
)
def test_a_kernel_counts_as_the_writer_of_the_one_tensor_that_was_just_allocated(on_streams, code, count):
    assert rules(on_streams("new = empty(1000); " + code)) == ["stream-race"] * count
