"""Correct code that looks wrong, each beside the nearest mistake."""

import json
import re
from pathlib import Path

import pytest
from running import (
    FILES,
    ON_GPU,
    REPOSITORY,
    built_app,
    configured,
    launchcheck,
    program,
    rules,
    script,
    succeed,
    verdicts,
    watched,
)

DATA = REPOSITORY / "tests/data"
IDIOMS = REPOSITORY / "tests/programs/idioms.cu"


def cases_in(source, binary, device):
    """Each kernel's launches, from the comments above it."""
    for comments, kernel in re.findall(
        r"((?:^//.*\n)+)KERNEL (?:__cluster_dims__\S+ 1, 1\) )?(\w+)", source.read_text(), re.M
    ):
        for options, broken in re.findall(r"(--grid.*?)(?:: ([a-z -]+))?$", comments, re.M):
            words = ["--device", device, "--binary", binary, "--kernel", kernel, *options.split()]
            yield pytest.param(words, broken.split(), id=f"{kernel} {options}")


CASES = [
    *cases_in(IDIOMS, FILES / "images/idioms.ptx", "sm_90"),
    *cases_in(DATA / "toolkits/blackwell.cu", DATA / "toolkits/blackwell.ptx", "sm_100"),
]


def checked(*words):
    return json.loads(launchcheck("check", "--format", "json", *words).stdout)


def check_ptx(body, *words, block=32):
    """%d0 is a buffer of 12 bytes, %d1 one of 128, and %r0 the thread."""
    Path("k.ptx").write_text(f""".version 8.0\n.target sm_90\n.address_size 64
    .visible .entry k(.param .u64 a, .param .u64 b) {{ .reg .b16 %h<4>; .reg .b32 %r<8>; .reg .b64 %d<6>; .reg .pred %p;
    .shared .align 16 .b8 s[256]; ld.param.u64 %d0, [a]; ld.param.u64 %d1, [b]; mov.u32 %r0, %tid.x; {body} ret; }}""")
    launch = ["--device", "sm_90", "--grid", 1, "--block", block, "--args", "buffer:12,buffer:128"]
    return checked(*launch, "--binary", "k.ptx", *words)


def test_all_cases_are_found_in_the_comments():
    assert len(CASES) == 46


@pytest.mark.parametrize(("words", "expected"), CASES)
def test_an_idiom_has_no_finding(words, expected):
    assert rules(checked(*words)) == expected


@pytest.mark.parametrize(
    ("load", "used", "expected"),
    [
        ("ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%d0];", "%r3", []),
        ("ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%d0];", "%r4", ["buffer-overrun"]),
        ("ld.global.v4.u32 {%r1, _, %r3, _}, [%d0];", "%r3", []),
        ("ld.global.v2.b64 {%d2, %d3}, [%d0]; mov.b64 {%r3, %r4}, %d3;", "%r3", []),
        ("ld.global.v2.b64 {%d2, %d3}, [%d0]; mov.b64 {%r3, %r4}, %d3;", "%r4", ["buffer-overrun"]),
        ("ld.global.u64 %d3, [%d0+8]; cvt.u32.u64 %r3, %d3;", "%r3", []),
        ('.pragma "used_bytes_mask 4095"; ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%d0];', "%r4", []),
        (
            '.pragma "used_bytes_mask 0xfff"; ld.global.v4.u32 {%r1, %r2, %r3, %r4}, [%d0+16];',
            "%r1",
            ["buffer-overrun"],
        ),
    ],
)
def test_only_the_bytes_of_a_load_that_are_used_must_lie_in_its_buffer(load, used, expected):
    assert rules(check_ptx(f"{load} st.global.u32 [%d1], {used};", block=1)) == expected


@pytest.mark.parametrize(
    "access",
    [
        "ld.global{}.u32 %r1, [%d0+12];",
        "st{}.u32 [%d0+12], 1;",
        "atom.global.add{}.u32 %r1, [%d0+12], 1;",
        "cp.async.ca.shared.global{} [s], [%d0+12], 4;",
        "cp.async.bulk.global.shared::cta.bulk_group{} [%d0], [s], 16;",
    ],
)
def test_an_unknown_modifier_makes_an_access_unmodelled(access):
    assert rules(check_ptx(access.format(""), block=1)) == ["buffer-overrun"]
    report = check_ptx(access.format(".clamped"), block=1)
    assert (rules(report), report["coverage"][0]["cause"]) == ([], "unknown-instruction")
    command = script("start(); launch(kernel('k', open('k.ptx').read()), zeros(12), zeros(128), block=1)")
    assert watched("--gpu-checks", *command)[1]["coverage"][0]["cause"] == "gpu-instruction"


def idiom_coverage(kernel, block, arguments):
    launch = ["--device", "sm_90", "--grid", 1, "--block", block, "--args", arguments]
    return checked(*launch, "--binary", FILES / "images/idioms.ptx", "--kernel", kernel)["coverage"][0]


def test_warps_that_wait_for_each_other_are_followed():
    assert idiom_coverage("pipeline_with_roles", 64, "buffer:640,buffer:640,5")["checked"] == "followed"
    assert idiom_coverage("arrive_then_wait", 64, "buffer:128")["checked"] == "followed"


OWN_CELL = "mov.u32 %r1, s; mad.lo.u32 %r2, %r0, 4, %r1;"
READ_FIRST_CELL = "ld.shared.u32 %r3, [s]; red.global.add.u32 [%d1], %r3;"


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        (f"{OWN_CELL} st.shared.u32 [%r2], %r0; {READ_FIRST_CELL}", "error"),
        ("st.shared.u32 [s], %r0;", "error"),
        ("mad.wide.u32 %d2, %r0, 4, %d1; ld.global.u32 %r3, [%d2]; st.shared.u32 [s], %r3;", "warning"),
        (f"{OWN_CELL} cp.async.ca.shared.global [%r2], [%d1], 4; {READ_FIRST_CELL}", "warning"),
    ],
)
def test_a_race_in_shared_memory_is_an_error_unless_it_may_change_nothing(body, severity):
    assert verdicts(check_ptx(body)) == [f"{severity}[shared-race]"]


@pytest.mark.parametrize(("guard", "expected"), [("@%p", []), ("", ["global-race"])])
def test_a_read_races_only_if_what_it_indexes_is_used(guard, expected):
    body = f"""ld.global.u32 %r1, [%d0]; mad.wide.s32 %d2, %r1, 4, %d1; ld.global.u32 %r2, [%d2];
    setp.eq.u32 %p, %r0, 0; {guard} red.global.add.u32 [%d0+8], %r2;
    add.u32 %r1, %r1, 1; @%p st.global.u32 [%d0], %r1;"""
    assert rules(check_ptx(body, block=64)) == expected


@pytest.mark.parametrize(("shared", "expected"), [(128, []), (124, ["shared-overrun"])])
def test_mlirs_array_of_one_byte_is_the_dynamic_shared_memory(shared, expected):
    body = """.shared .align 16 .b8 __dynamic_shmem__0[1]; mov.u32 %r1, __dynamic_shmem__0;
    mad.lo.u32 %r1, %r0, 4, %r1; st.shared.u32 [%r1], %r0;"""
    assert rules(check_ptx(body, "--shared", shared)) == expected


def test_tritons_spare_warps_may_read_a_cursor():
    words = ["--binary", DATA / "triton/take_next.ptx", "--args", "buffer:4,buffer:64,buffer:4,0,0"]
    assert rules(checked("--device", "sm_90", "--grid", 1, "--block", 128, *words)) == []


ON_TWO_STREAMS = """
context = start()
bump, x, y, size = kernel(), zeros(), zeros(), c_size_t(1024)
a, b = made(cuda.cuStreamCreate, 1), made(cuda.cuStreamCreate, 1)
other = made(cuda.cuCtxCreate_v2, 0, 0)
cuda.cuCtxSetCurrent(context)

def graph():
    captured = c_void_p()
    cuda.cuStreamBeginCapture_v2(a, 0)
    launch(bump, x, stream=a)
    cuda.cuStreamEndCapture(a, byref(captured))
    return made(cuda.cuGraphInstantiateWithFlags, captured, c_uint64(0))

def launch_with(attribute, event):
    attributes = (c_uint64 * 9)(attribute, event.value)
    config = (c_uint64 * 7)(1 << 32 | 1, 256 << 32 | 1, 1 << 32 | 1, 0, a.value, ctypes.addressof(attributes), 1)
    assert cuda.cuLaunchKernelEx(config, bump, (c_void_p * 1)(ctypes.addressof(x)), None) == 0
"""
BY_EVENT = """event = made(cuda.cuEventCreate, 2); cuda.cuEventRecord(event, a); cuda.cuMemsetD8Async(y, 1, size, a)
{}; cuda.cuStreamWaitEvent(b, event, 0); launch(bump, y, stream=b)"""
# Each has a gap. With the first filling, CUDA orders the work. With the second, it races.
ORDERS = {
    "one_graph": (  # A repeated replay is compared with earlier work only after a copy or a set.
        "g = graph(); cuda.cuMemsetD8Async(y, 1, size, a); cuda.cuGraphLaunch(g, a); cuda.cuGraphLaunch({}, b)",
        "g",
        "graph()",
    ),
    "graph_then_copy": (
        "g = graph(); cuda.cuMemsetD8Async(y, 1, size, a); cuda.cuGraphLaunch(g, a); {}\n"
        "cuda.cuMemsetD8Async(y, 2, size, b)",
        "cuda.cuGraphLaunch(g, b)",
        "pass",
    ),
    "upload": (
        "g = graph(); cuda.cuMemsetD8Async(x, 1, size, a); {}; cuda.cuGraphLaunch(g, b)",
        "cuda.cuGraphUpload(g, a)",
        "pass",
    ),
    "peer_copy_after": ("launch(bump, x, stream=a); cuda.cuMemcpyPeer(y, {}, x, context, size)", "other", "context"),
    "peer_copy_before": ("cuda.cuMemcpyPeer(y, {}, x, context, size); launch(bump, y, stream=a)", "other", "context"),
    "synchronous_pointer": (
        "{}; cuda.cuMemcpyDtoD_v2(x, y, size); launch(bump, x, stream=a)",
        "cuda.cuPointerSetAttribute(byref(ctypes.c_int(1)), 6, y)",
        "pass",
    ),
    "synchronous_context": (
        "cuda.cuCtxSetFlags({}); cuda.cuMemsetD8_v2(x, 1, size); launch(bump, x, stream=a)",
        "0x80",
        "0",
    ),
    "programmatic_event": (BY_EVENT, "launch_with(7, event)", "launch_with(8, c_uint64(0))"),
    "completion_event": (BY_EVENT, "launch_with(12, event)", "launch_with(8, c_uint64(0))"),
    "graphics": (
        "launch(bump, x, stream=a); {}; cuda.cuGraphicsMapResources(1, byref(y), b); launch(bump, x, stream=b)",
        "cuda.cuGraphicsUnmapResources(1, byref(y), a)",
        "pass",
    ),
}


@pytest.mark.parametrize("name", ORDERS)
def test_streams_that_cuda_orders_do_not_race(name):
    code, ordered, racing = ORDERS[name]
    for filling, expected in (ordered, []), (racing, ["stream-race"]):
        _, report = watched(*script(ON_TWO_STREAMS + code.format(filling) + "\ncuda.cuCtxSynchronize()"))
        assert (report["summary"]["exit_status"], rules(report)) == (0, expected)


def test_a_network_card_may_have_written_any_buffer():
    command = script("start(); launch(kernel(), made(cuda.cuMemAlloc_v2, c_size_t(1024)))")
    assert rules(watched(*command)[1]) == ["uninitialized-read"]
    succeed("g++", "-shared", "-Wl,-soname,libibverbs.so.1", "-xc", "/dev/null", "-o", "libibverbs.so.1")
    assert rules(watched(*command, env={"LD_PRELOAD": Path("libibverbs.so.1").absolute()})[1]) == []


def test_a_call_that_the_runtime_makes_again_with_a_context_has_not_failed(on_gpu):
    source = "int main() { void* memory; return cudaMallocAsync(&memory, 100, 0); }"
    app = built_app(Path.cwd(), source, "app.cu", on_gpu=on_gpu)
    status, report = watched(app, env=ON_GPU if on_gpu else {})
    assert (status, rules(report)) == (0, [])


def test_a_program_without_a_runtime_is_still_told_of_its_missing_context():
    command = script("cuda.cuInit(0); cuda.cuMemAllocAsync(byref(c_void_p()), c_size_t(100), None)")
    assert rules(watched(*command)[1]) == ["failed-call"]


@pytest.mark.parametrize(
    ("option", "reason"),
    [("-dlcm=cg", None), ("-dlcm=cv", "-dlcm=cv"), ("--def-store-cache=wt", "=wt"), ("--fmad=false", "fmad=false")],
)
def test_a_kernel_has_no_instrumented_copy_that_would_be_compiled_otherwise(option, reason):
    Path("k.cu").write_text('extern "C" __global__ void k(float* x) { x[threadIdx.x] = x[32] * x[33]; }')
    succeed(configured("NVCC"), "-fatbin", "-arch=sm_90", "-Xptxas", option, "k.cu")
    (entry,) = watched("--gpu-checks", program("launch_typed"), "k.fatbin", "k", 1, 32, 0, "buffer:256")[1]["coverage"]
    assert reason in entry["reason"] if reason else entry["checked"] == "gpu"
