"""A fix fits the kernel's code."""

import json

import pytest
from running import FILES, launchcheck, program, watched

IMAGE = FILES / "images/fixes.fatbin"
ADD_A_CHECK = "Check the index against the size before the access, or allocate"
HAS_A_CHECK = "The kernel has a bounds check, but it lets this access through. Look for <= in place of <"


def checked(kernel, grid, block, arguments):
    launch = ["--device", "h100-sxm", "--grid", grid, "--block", block, "--args", arguments]
    return json.loads(launchcheck("check", *launch, "--binary", IMAGE, "--kernel", kernel, "--format", "json").stdout)


@pytest.mark.parametrize(
    ("kernel", "grid", "block", "arguments", "expected"),
    [
        ("unchecked", "4", "256", "buffer:4000,1000", ADD_A_CHECK),
        ("unchecked", "4", "256", "buffer:1000,1000", ADD_A_CHECK),
        ("checks_only_its_data", "4", "256", "buffer:4000,buffer:4096", ADD_A_CHECK),
        ("loops_within_a_row", "4", "256", "buffer:28000,7", ADD_A_CHECK),
        ("one_too_many", "4", "256", "buffer:4000,1000", HAS_A_CHECK),
        ("returns_early", "4", "256", "buffer:4000,1000", HAS_A_CHECK),
        ("strides", "1", "256", "buffer:4000,1000", HAS_A_CHECK),
        ("looks_back", "4", "256", "buffer:4000,buffer:4000,1000", "The index falls below 0"),
        ("checks_columns", "4,4", "16,16", "buffer:12000,60", "depends on blockIdx.y, and the kernel's bounds check"),
        ("checks_columns", "4,1", "16,16", "buffer:2400,60", "depends on threadIdx.y, and the kernel's bounds check"),
        ("doubles", "4", "256", "buffer:1000,1000", "told of as many elements. Multiply by sizeof(double) where"),
        ("doubles", "4", "256", "buffer:4000,1000", HAS_A_CHECK),
        ("matrix", "4,4", "16,16", "buffer:3000,60,50", "Multiply by sizeof(float)"),
        ("checks_before_a_call", "4", "256", "buffer:4000,1000", "If there is such a check"),
    ],
)
def test_an_overrun(kernel, grid, block, arguments, expected):
    (finding,) = [each for each in checked(kernel, grid, block, arguments)["findings"] if each["severity"] == "error"]
    assert finding["rule"] == "buffer-overrun"
    assert expected in finding["fix"]["text"]


def test_more_blocks_are_advised_only_for_a_kernel_that_tells_them_apart():
    alone = checked("within_one_block", "1", "2048", "buffer:8192")["findings"][0]["fix"]
    assert (alone["launch"]["grid"], alone["launch"]["block"]) == ([1, 1, 1], [1024, 1, 1])
    assert "never reads blockIdx.x" in alone["text"]
    assert checked("unchecked", "1", "2048", "buffer:8192,2048")["findings"][0]["fix"]["launch"]["grid"] == [2, 1, 1]


@pytest.mark.parametrize("width", [1500, 2048, 50000])
def test_a_kernel_that_loops_over_its_row_keeps_its_grid(width):
    launch = ["40", str(width), f"buffer:{40 * width * 4},{width}"]
    fix = checked("block_for_each_row", *launch)["findings"][0]["fix"]
    assert (fix["launch"]["grid"], fix["launch"]["block"]) == ([40, 1, 1], [1024, 1, 1])
    assert "First" not in fix["text"]
    assert "The grid stays" not in checked("thread_for_each_column", *launch)["findings"][0]["fix"]["text"]


@pytest.mark.parametrize(
    ("kernel", "rows"), [("sorts_its_row", 1), ("sorts_its_row", 3), ("thread_for_each_column", 40)]
)
def test_a_block_with_a_row_of_its_own_keeps_its_grid_and_is_told_to_loop(kernel, rows):
    fix = checked(kernel, str(rows), "2048", f"buffer:{rows * 8192},2048")["findings"][0]["fix"]
    assert (fix["launch"]["grid"], fix["launch"]["block"]) == ([rows, 1, 1], [1024, 1, 1])
    assert "let each thread loop" in fix["text"] and "bounds check" not in fix["text"]


def test_no_loop_is_advised_where_blocks_share_out_the_indices():
    fix = checked("unchecked", "1", "2048", "buffer:4096,1024")["findings"][0]["fix"]
    assert "First add a bounds check" in fix["text"] and "loop" not in fix["text"]


@pytest.mark.parametrize(("grid", "is_advised"), [("1", True), ("2", False)])
def test_with_no_code_a_launch_of_one_block_is_also_told_to_loop(grid, is_advised):
    result = launchcheck("check", "--device", "h100-sxm", "--grid", grid, "--block", "2048", "--format", "json")
    assert ("keep one block" in json.loads(result.stdout)["findings"][0]["fix"]["text"]) == is_advised


@pytest.mark.parametrize(
    ("kernel", "count", "blocks"),
    [
        ("fills_bytes", 2**32, 4194304),
        ("fills_bytes", 2**33 + 5, 8388609),
        ("fills_bytes", 1000, 1),
        ("strides_over_bytes", 2**32, 1),
    ],
)
def test_a_grid_of_0_is_blamed_on_a_count_only_if_that_has_wrapped(kernel, count, blocks):
    (finding,) = checked(kernel, "0", "1024", f"buffer:{count},{count}")["findings"]
    assert (finding["rule"], finding["fix"]["launch"]["grid"]) == ("zero-dimension", [blocks, 1, 1])
    assert (f"a count of {count}, which wraps to {count % 2**32}" in finding["notes"][0]) == (blocks > 1)


def test_a_grid_for_the_low_half_of_a_count_is_too_small():
    count = 2**32 + 1024
    (finding,) = checked("fills_bytes", "1", "1024", f"buffer:{count},{count}")["findings"]
    assert (finding["rule"], finding["fix"]["launch"]["grid"]) == ("grid-too-small", [4194305, 1, 1])


def test_the_fix_of_a_refused_launch_asks_for_no_check_that_is_there():
    assert (
        "First add a bounds check"
        in checked("unchecked", "1", "2000", "buffer:8000,2000")["findings"][0]["fix"]["text"]
    )
    assert "First mend the" in checked("one_too_many", "1", "2000", "buffer:8000,2000")["findings"][0]["fix"]["text"]


def test_a_live_launch_gets_the_same_fix_and_the_line_of_its_allocation():
    _, report = watched(program("launch_typed"), IMAGE, "_Z7doublesPdi", "4", "256", "0", "buffer:1000,1000")
    (finding,) = report["findings"]
    assert "sizeof(double)" in finding["fix"]["text"]
    assert "cuMemAlloc" in finding["related"][0]["location"]["source"]
    _, report = watched(program("launch_typed"), IMAGE, "_Z16within_one_blockPf", "1", "2048", "0", "buffer:8192")
    assert "never reads blockIdx.x" in report["findings"][0]["fix"]["text"]


@pytest.mark.parametrize(("kernel", "expected"), [("_Z9uncheckedPfi", ADD_A_CHECK), ("_Z7stridesPfi", HAS_A_CHECK)])
def test_so_does_an_instrumented_kernel(kernel, expected):
    launch = [program("launch_typed"), IMAGE, kernel, "1", "32", "0", "buffer:128,32"]
    _, report = watched("--gpu-checks", *launch, env={"FAKE_CUDA_OFFSET": 128})
    assert expected in report["findings"][0]["fix"]["text"]


# As MLIR writes it for Pallas: all refs lie in one array, here with the barrier after 512 bytes.
IN_PYTHON = """.version 8.7
.target sm_90a
.address_size 64
.entry {name}(.param .u64 out) {{
.loc 1 1 0
.shared .align 16 .b8 __dynamic_shmem__0[1]; .reg .b32 %t, %s, %a, %v; .reg .b64 %out; .reg .pred %first, %p;
ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %s, __dynamic_shmem__0; mad.lo.u32 %a, %t, 4, %s;
setp.eq.u32 %first, %t, 0; @%first mbarrier.init.shared.b64 [%s+512], 1; bar.sync 0;
{body} ret; }}
.file 1 "kernel.py"
"""
PALLAS, GLUON = "add_mosaic_gpu_kernel", "add"
WRITE = "st.shared.u32 [%a], %t;"
USE = "ld.shared.u32 %v, [%a]; red.global.add.u32 [%out], %v;"
STORE = "@%first cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 512; cp.async.bulk.commit_group;"
LOAD = """@%first mbarrier.arrive.expect_tx.shared.b64 _, [%s+512], 512;
@%first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%out], 512, [%s+512];"""
WAIT = "again: mbarrier.try_wait.parity.shared.b64 %p, [%s+512], 0; @!%p bra again;"
UNFENCED = f"{WRITE} bar.sync 0; {STORE}"
UNAWAITED = f"{WRITE} fence.proxy.async; bar.sync 0; {STORE} bar.sync 0; {WRITE}"


@pytest.mark.parametrize(
    ("name", "body", "rule", "words"),
    [
        (PALLAS, UNFENCED, "proxy-fence", "call plgpu.commit_smem() after its writes"),
        (PALLAS, UNAWAITED, "shared-race", "call plgpu.wait_smem_to_gmem() in the thread that started the copy"),
        (PALLAS, f"{LOAD} bar.sync 0; {USE}", "shared-race", "First call plgpu.barrier_wait() on that barrier."),
        (PALLAS, WRITE + STORE, "shared-race", "plgpu.commit_smem() and then plgpu.barrier_arrive() and plgpu."),
        (PALLAS, WAIT, "mbarrier", "in the barrier's num_arrivals"),
        (PALLAS, USE, "uninitialized-read", "Fill all of the SMEM ref before it is read"),
        (PALLAS, "st.shared.u32 [%a+520], %t;", "shared-overrun", "within the shape of its ref"),
        (GLUON, UNFENCED, "proxy-fence", "call fence_async_shared() after its writes"),
        (GLUON, UNAWAITED, "shared-race", "call tma.store_wait() in the thread that started the copy"),
    ],
)
def test_a_kernel_in_python_is_told_of_its_own_languages_calls(tmp_path, name, body, rule, words):
    (tmp_path / "k.ptx").write_text(IN_PYTHON.format(name=name, body=body))
    launch = ["--device", "sm_90", "--grid", 1, "--block", 128, "--shared", 520, "--args", "buffer:512"]
    (finding,) = json.loads(launchcheck("check", *launch, "--binary", "k.ptx", "--format", "json").stdout)["findings"]
    assert finding["rule"] == rule
    assert ("the block's SMEM" if name == PALLAS else "the block's shared memory") in finding["message"]
    assert words in finding["fix"]["text"]
