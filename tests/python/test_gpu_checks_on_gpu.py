"""--gpu-checks on a real GPU of compute capability 9.0."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest
from running import (
    ON_GPU,
    PRELOAD,
    REPOSITORY,
    SAMPLES,
    built_app,
    execute,
    launchcheck,
    marked_line,
    program,
    rules,
    run_suite,
    verdicts,
)

pytestmark = pytest.mark.gpu
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="there is no Triton")
needs_frameworks = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["torch", "triton", "cupy", "jax"])), reason="it needs them all"
)
SOURCE = REPOSITORY / "tests/programs/gpu_checks.cu"
BUILDS = ["gpu_checks", "gpu_checks_debug"]


def checked(name, build="gpu_checks", *options):
    """What the program prints, and the report."""
    result = launchcheck("run", "--gpu-checks", *options, "--output", "r.json", program(build), name, env=ON_GPU)
    report = json.loads(Path("r.json").read_text())
    assert report["summary"]["exit_status"] == 0, result.stdout + result.stderr
    return result.stdout, report


def causes(report):
    return {each["kernel"]: each["bounds"].get("cause", each["bounds"]["checked"]) for each in report["coverage"]}


def test_ids_that_are_padded_by_a_count_in_memory():
    output, report = checked("ids_padded_to_tiles")
    (finding,) = report["findings"]
    assert (output, finding["rule"], finding["count"]) == ("out 129\n", "buffer-overrun", 1)
    assert finding["message"] == (
        "thread (1, 0, 0) of block (2, 0, 0) reads byte 516 of the allocation of argument 0, which has 516"
    )
    assert "In elements of 4 bytes, that is index 129 in an array of 129." in finding["notes"]
    assert finding["location"]["line"] == marked_line(SOURCE, "padded_launch")
    assert finding["witness"]["location"]["line"] == marked_line(SOURCE, "padded_ids")
    assert causes(report) == {"padded_ids": "gpu"}


@pytest.mark.parametrize(
    ("name", "total", "message"),
    [
        ("stale_id", 63, "thread (5, 0, 0) of block (1, 0, 0) reads byte 2800 of"),
        ("one_in_many", 2**26 - 1, "thread (78, 0, 0) of block (48225, 0, 0) reads byte 268435456 of"),
        ("updated_node", 63 * 7, "thread (9, 0, 0) of block (0, 0, 0) writes byte 256 of"),
    ],
)
def test_one_bad_index(name, total, message):
    output, report = checked(name)
    assert (output, rules(report)) == (f"out {total}\n", ["buffer-overrun"])
    assert report["findings"][0]["message"].startswith(message)


def test_an_index_that_is_bad_in_one_replay_is_reported_at_the_next_wait():
    environment = {name: str(value) for name, value in {**PRELOAD, **ON_GPU, "LAUNCHCHECK_GPU_CHECKS": 1}.items()}
    output = subprocess.run(
        [program("gpu_checks"), "late_replay"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    assert output.index("replay 70\n") < output.index("error[buffer-overrun]") < output.index("replay 71\n")
    assert f"gpu_checks.cu:{marked_line(SOURCE, 'captured')}" in output
    assert "neighbour 0\n" in output


def test_one_run_finds_each_kind_of_access():
    output, report = checked("each_kind", "gpu_checks", "--dry-run", "off")
    far = f"byte {4 << 28} of"
    expected = {
        "scatter": (441, "buffer-overrun", "writes byte -8 of the allocation of argument 0"),
        "count_ids": (63, "buffer-overrun", f"writes {far} the allocation of argument 0"),
        "copy_async": (63, "buffer-overrun", f"reads {far} the allocation of argument 0"),
        "in_function": (63, "buffer-overrun", "reads byte 280 of the allocation of argument 0"),
        "in_struct": (63, "buffer-overrun", f"reads {far} the allocation of the field at byte 8 of argument 1"),
        "swapped": (252, "buffer-overrun", "writes byte"),
        "in_shared": (63, "shared-overrun", "writes byte -4 of `bins`, which has 256"),
        "in_dynamic_shared": (2013, "shared-overrun", "reads byte 256 of `values`, which has 256"),
        "shared_under_branch": (66, "shared-overrun", "writes byte 160 of `tile`, which has 128"),
        "shared_in_loop": (4096, "shared-overrun", "reads byte 256 of `tile`, which has 256"),
        "shared_after_exit": (63, "shared-overrun", "reads byte 256 of `values`, which has 256"),
        "misaligned": (0, "misaligned-access", "writes 8 bytes at byte 260 of the allocation of argument 2"),
        "in_constant": (0, "buffer-overrun", f"reads {far} `weights`"),
        "row_sums": (100, "buffer-overrun", "thread (1, 0, 0) of block (0, 0, 0) reads byte 400 of"),
        "leaves_early": (63, "buffer-overrun", f"writes {far}"),
        "copy_misaligned": (4, "misaligned-access", "reads 16 bytes at byte"),
        "in_variable": (None, "buffer-overrun", "writes byte 256 of `counters`, which has 256"),
    }
    sums = {name: int(total) for name, total in map(str.split, output.splitlines())}
    findings = {each["kernel"]: each for each in report["findings"]}
    for name, (total, rule, words) in expected.items():
        assert (name, sums.get(name), findings[name]["rule"]) == (name, total, rule)
        assert words in findings[name]["message"]
    assert findings["in_function"]["witness"]["location"]["line"] == marked_line(SOURCE, "element_of")
    # With no dry run, nothing checks the shared accesses whose place is certain.
    assert (causes(report)["scatter"], causes(report)["in_shared"]) == ("gpu", "dry-runs-off")
    assert causes(checked("each_kind", "gpu_checks")[1]) == dict.fromkeys(expected, "gpu")


def test_a_pointer_from_memory_is_held_against_its_own_buffer():
    output, report = checked("bad_loaded_pointers")
    assert output == "short 336\nneighbour 0\nsum 64\n"
    assert [
        (each["kernel"], each["rule"], each["message"].partition(") of block ")[2]) for each in report["findings"]
    ] == [
        (
            "by_table",
            "buffer-overrun",
            "(1, 0, 0) writes byte 192 of the allocation of a pointer from memory, which has 192",
        ),
        ("along_list", "bad-pointer", "(0, 0, 0) reads byte 0 of a freed allocation of 4194304 bytes"),
    ]
    assert causes(report) == {"by_table": "gpu", "along_list": "gpu"}


def test_a_pointer_from_memory_into_no_known_buffer_is_a_gap():
    report = checked("loaded_pointers")[1]
    gap = "gpu-pointer-from-memory"
    assert causes(report) == {
        "by_table": "gpu",
        "along_list": "gpu",
        "from_loaded_end": "gpu",
        "in_heap": gap,
        "from_graph": gap,
    }


def test_a_debug_build_is_checked_too():
    output, report = checked("stale_id", "gpu_checks_debug")
    assert (output, rules(report)) == ("out 63\n", ["buffer-overrun"])
    assert report["findings"][0]["witness"]["location"]["line"] == marked_line(SOURCE, "look_up")


def test_instrumented_kernels_end_with_their_context():
    report = checked("after_reset")[1]
    assert [(each["rule"], each["count"]) for each in report["findings"]] == [("buffer-overrun", 1)]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    "name",
    [
        "variables",
        "failed_assert",
        "limits",
        "launch_kinds",
        "graph_updates",
        "odd_pointers",
        "loaded_pointers",
        "waiting_pair",
        "many_threads",
        "shared_by_data",
    ],
)
def test_a_program_does_the_same_with_gpu_checks(name, build):
    bare = execute(program(build), name, env=ON_GPU)
    output, report = checked(name, build, "--dry-run", "off")
    print(causes(report))
    assert (bare.returncode, bare.stdout) == (0, output)
    expected = {"failed_assert": {"kernel-fault"}, "limits": {"launch-bounds", "shared-opt-in"}}.get(name, set())
    assert set(rules(report)) == expected
    uninstrumented = {kernel for kernel, cause in causes(report).items() if cause == "gpu-no-twin"}
    assert uninstrumented == {"odd_pointers": {"recurses"}, "waiting_pair": {"signals"}}.get(name, set())


def test_a_fault_suggests_the_option():
    result = launchcheck("run", "--read-data", "off", program("gpu_checks"), "each_kind", env=ON_GPU)
    assert "Run again with --gpu-checks for the bad access." in result.stderr
    assert "--gpu-checks would check its bounds." in result.stderr


@pytest.mark.parametrize("framework", ["cupy", "numba"])
def test_a_kernel_that_is_compiled_at_run_time(framework):
    if not importlib.util.find_spec(framework):
        pytest.skip(f"there is no {framework}")
    script, case = SAMPLES / "tensors.py", f"{framework}_gather"
    result = launchcheck("run", "--gpu-checks", "--output", "r.json", sys.executable, script, case, env=ON_GPU)
    print(result.stderr)
    (finding,) = json.loads(Path("r.json").read_text())["findings"]
    assert "thread (1, 0, 0) of block (0, 0, 0) reads byte 2800 of the storage of `table`" in finding["message"]
    assert finding["location"]["line"] == marked_line(script, case)


def output_and_report(*words):
    result = launchcheck("run", "--output", "r.json", "--output", "-", *words, env=ON_GPU)
    print(result.stderr)
    return result.stdout, json.loads(Path("r.json").read_text())


@needs_triton
@pytest.mark.parametrize("options", [[], ["--gpu-checks"]], ids=str)
@pytest.mark.parametrize(
    ("name", "errors"), [("write_into_neighbour", 1), ("padding_steers_mask", 1), ("correct_cursor", 0)]
)
def test_the_verdict_is_the_same_with_gpu_checks_and_without(name, errors, options):
    _, report = output_and_report(*options, sys.executable, SAMPLES / "triton_verdicts.py", name)
    assert verdicts(report) == ["error[buffer-overrun]"] * errors


@needs_triton
@pytest.mark.parametrize(("name", "errors"), [("scatter_off_by_one", 1), ("correct_scatter", 0)])
def test_pointers_are_followed_through_tritons_shared_memory(name, errors):
    _, report = output_and_report("--gpu-checks", sys.executable, SAMPLES / "triton_verdicts.py", name)
    assert (verdicts(report), causes(report)) == (["error[buffer-overrun]"] * errors, {"compact": "gpu"})


@needs_triton
def test_a_read_past_a_page_table_is_an_error_of_the_loops_bound():
    script = REPOSITORY / "tests/planted/serving/triton_kernels.py"
    _, report = output_and_report("--gpu-checks", sys.executable, "-B", script, "page_count", "bug")
    assert verdicts(report) == ["error[buffer-overrun]"]
    assert "loop" in report["findings"][0]["fix"]["text"]


def test_an_instrumented_kernel_reads_three_elements_that_nvcc_loads_as_four():
    source = f"""#include "{REPOSITORY}/tests/programs/idioms.cu"
    int main() {{
        float three[] = {{2, 3, 5}}, *in, *out;
        cudaMalloc(&in, sizeof three), cudaMallocManaged(&out, 256);
        cudaMemcpy(in, three, sizeof three, cudaMemcpyDefault), cudaMemcpyToSymbol(gravity, three, sizeof three);
        aligned_constant<<<1, 32>>>(out), aligned_argument<<<1, 32>>>(in, out + 32);
        cudaDeviceSynchronize(), printf("%g %g", out[0], out[32]);
    }}"""
    output, report = output_and_report(
        "--gpu-checks", built_app(Path.cwd(), source, "-arch=sm_90", "app.cu", on_gpu=True)
    )
    assert (output, rules(report), set(causes(report).values())) == ("17 17", [], {"gpu"})


@pytest.mark.alone  # A switch to another process would empty the cache.
@pytest.mark.parametrize(("flags", "seen"), [([], "0"), (["-Xptxas=-dlcm=cg"], "7")], ids=["cached", "uncached"])
def test_an_instrumented_kernel_passes_by_the_l1_cache_if_the_original_does(flags, seen):
    source = """#include <cstdio>
    __device__ void rest(long long cycles) { for (auto start = clock64(); clock64() - start < cycles;) {} }
    extern "C" __global__ void read_again(int* x, int* same, int* out) {
        if (blockIdx.x == 0) out[1] = *x;
        rest(blockIdx.x == 0 ? 200000 : 50000);
        if (blockIdx.x == 0) out[0] = *same; else atomicExch(x, 7);
    }
    int main() {
        int *x, seen;
        cudaMalloc(&x, 4096), cudaMemset(x, 0, 4096);
        read_again<<<2, 1>>>(x, x, x + 512);
        cudaMemcpy(&seen, x + 512, 4, cudaMemcpyDefault), printf("%d", seen);
    }"""
    app = built_app(Path.cwd(), source, "-arch=sm_90", *flags, "app.cu", on_gpu=True)
    output, report = output_and_report("--gpu-checks", "--dry-run", "off", app)
    assert (execute(app, env=ON_GPU).stdout, output, causes(report)) == (seen, seen, {"read_again": "gpu"})


@needs_triton
def test_under_pytest_only_the_tests_with_a_bad_index_fail():
    environment = ON_GPU | {"LAUNCHCHECK_GPU_CHECKS": 1}
    result, outcomes = run_suite("--launchcheck", SAMPLES / "token_kernels.py", env=environment)
    print(result.stdout)
    failed = {name: text for name, (kind, text) in outcomes.items() if kind != "passed"}
    assert sorted(failed) == ["test_stale_token", "test_stale_token_in_a_replay"]
    assert len(outcomes) == 4
    for text in failed.values():
        assert "reads byte 25600 of the storage of `table`, which has 16384" in text
        assert f"token_kernels.py:{marked_line(SAMPLES / 'token_kernels.py', 'load')}" in text


@needs_frameworks
@pytest.mark.parametrize("name", ["training", "jax", "triton", "cupy", "loaders", "graphs", "profiler"])
def test_a_healthy_workload_gives_the_same_results_with_all_its_kernels_claimed(name):
    command = [sys.executable, "-B", REPOSITORY / "tests/gpu/workloads.py", name]
    bare = execute(*command, env=ON_GPU)
    options = ["--gpu-checks", "--own", "/", "--dry-run", "off", "--output", "r.json"]
    result = launchcheck("run", *options, *command, env=ON_GPU)
    report = json.loads(Path("r.json").read_text())
    print(*(each for each in report["coverage"] if each.get("cause") != "no-ptx"), sep="\n")
    assert (result.returncode, result.stdout, report["findings"]) == (0, bare.stdout, [])


@needs_frameworks
@pytest.mark.parametrize("name", ["training", "jax", "cupy", "graphs"])
def test_a_healthy_workload_gives_the_same_results_with_every_kernel_checked(name):
    command = [sys.executable, "-B", REPOSITORY / "tests/gpu/workloads.py", name]
    bare = execute(*command, env=ON_GPU)
    output, report = output_and_report("--gpu-checks=all", *command)
    assert (output, verdicts(report), report["summary"]["exit_status"]) == (bare.stdout, [], 0)
    assert report["summary"]["other_kernels_on_gpu"] > 0
