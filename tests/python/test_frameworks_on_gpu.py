"""The real PyTorch, Triton, CuPy and Numba. test_frameworks.py has the finer points, on fakes."""

import importlib.util
import json
import sys
from pathlib import Path

import pytest
from running import FILES, ON_GPU, REPOSITORY, SAMPLES, launchcheck, marked_line, rules, run_suite

HAS_ALL = all(map(importlib.util.find_spec, ["torch", "triton", "cupy", "numba"]))
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_ALL, reason="it needs PyTorch, Triton, CuPy and Numba")]
SCRIPT = SAMPLES / "tensors.py"
ALLOCATORS = ["", "expandable_segments:True", "backend:cudaMallocAsync"]


def only_finding(case, rule, env=()):
    result = launchcheck("run", "--output", "r.json", sys.executable, SCRIPT, case, env=ON_GPU | dict(env))
    print(result.stderr)
    report = json.loads(Path("r.json").read_text())
    assert rules(report) == [rule]
    finding = report["findings"][0]
    place = finding["suspects"][0] if "suspects" in finding else finding
    assert place.get("python", place["location"])["line"] == marked_line(SCRIPT, case)
    return finding, {each["kernel"]: each["checked"] for each in report["coverage"]}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_captures_own_tensor_has_its_bounds(allocator):
    finding, _ = only_finding("captured", "buffer-overrun", {"PYTORCH_CUDA_ALLOC_CONF": allocator})
    assert finding["limit"] == 4004


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_one_element_too_many_is_found_under_each_of_pytorchs_allocators(allocator):
    finding, coverage = only_finding("overrun", "buffer-overrun", {"PYTORCH_CUDA_ALLOC_CONF": allocator})
    assert finding["message"] == "fill writes 4 bytes past the end of `out`, float32[1001]"
    assert finding["witness"]["location"]["line"] == marked_line(SCRIPT, "store")
    assert coverage == {"fill": "followed"}


@pytest.mark.parametrize("allocator", ALLOCATORS[:2])
def test_a_graph_keeps_its_temporaries_but_not_its_input(allocator):
    finding, _ = only_finding("freed_under_graph", "graph-freed-memory", {"PYTORCH_CUDA_ALLOC_CONF": allocator})
    assert finding["related"][0]["location"]["line"] == marked_line(SCRIPT, "freed")


def test_an_array_of_cupys_may_be_freed_under_a_graph():
    only_finding("freed_under_cupy_graph", "graph-freed-memory")


def test_a_fault_in_a_backward_pass_is_at_the_call_of_backward():
    finding, _ = only_finding("backward", "kernel-fault")
    assert "scatter" in finding["suspects"][0]["kernel"]


def test_a_raw_kernel_is_checked_when_it_is_compiled_and_when_it_is_cached():
    for _ in range(2):
        finding, coverage = only_finding("raw_kernel", "buffer-overrun", {"CUPY_CACHE_DIR": "cache"})
        assert finding["message"] == "scale writes 4 bytes past the end of `y`, float32[1001]"
        assert coverage == {"scale": "followed"}


def test_ptx_is_kept_through_the_drivers_linker():
    only_finding("linked", "buffer-overrun")


def test_nccl_may_ask_for_kernels_of_other_gpus():
    result = launchcheck("run", "--fail-on", "warning", sys.executable, SCRIPT, "nccl", env=ON_GPU)
    assert result.returncode == 0, result.stderr


def test_numba_needs_no_line_information_and_its_own_kernels_are_not_the_users():
    finding, coverage = only_finding("numba", "buffer-overrun")
    assert finding["message"] == "scale writes 4 bytes past the end of `out`, float32[1001]"
    assert list(coverage.values()) == ["followed"]
    only_finding("numba_overflow", "index-overflow")


def test_zeros_like_keeps_the_strides_of_a_permuted_image():
    finding, _ = only_finding("layout", "tensor-layout")
    assert "(1, 144, 3) and (3072, 48, 1)" in finding["message"]


def test_an_extensions_own_zeros_like_keeps_them_too():
    finding, _ = only_finding("bound_layout", "tensor-layout", {"TORCH_EXTENSIONS_DIR": Path("built").absolute()})
    assert ("(1, 144, 3) and (3072, 48, 1)" in finding["message"], finding["count"]) == (True, 1)


def test_a_pinned_tensor_has_the_bounds_that_were_asked_for():
    finding, coverage = only_finding("pinned", "buffer-overrun")
    assert (finding["limit"], coverage) == (2400, {"scale": "followed"})


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="it needs JAX")
def test_a_pallas_kernel_is_the_users_own():
    words = ["run", "--output", "r.json", "--require-checked", sys.executable, SCRIPT, "pallas"]
    result = launchcheck(*words, env=ON_GPU | {"XLA_PYTHON_CLIENT_ALLOCATOR": "cuda_async"})
    print(result.stderr)
    (entry,) = json.loads(Path("r.json").read_text())["coverage"]
    assert (result.returncode, entry["kernel"], entry["checked"]) == (0, "increment_mosaic_gpu_kernel", "followed")


def test_a_kernel_authors_tests_fail_by_our_findings():
    planted = REPOSITORY / "tests/planted"
    result, outcomes = run_suite("--launchcheck", planted / "test_kernels.py", env=ON_GPU)
    print(result.stdout)
    failed = {name: text for name, (kind, text) in outcomes.items() if kind in ("failed", "error")}
    assert list(failed) == ["test_add[True]", "test_layernorm[True]", "test_embedding"]
    source = (planted / "kernels.py").read_text().splitlines()
    for name, code in [("test_add[True]", "tl.load(y + i))"), ("test_layernorm[True]", "tl.load(w + c)")]:
        line = next(number for number, each in enumerate(source, 1) if each.endswith(code))
        assert "error[buffer-overrun]" in failed[name] and f"kernels.py:{line}\n" in failed[name]


def between_launches(*words, options=()):
    command = [sys.executable, SAMPLES / "streams.py", *words]
    result = launchcheck(
        "run", "--output", "r.json", *options, *command, env=ON_GPU | {"BARE_STEPS": FILES / "images/steps_bare.cubin"}
    )
    print(result.stderr)
    report = json.loads(Path("r.json").read_text())
    assert report["summary"]["exit_status"] == 0
    return report


@pytest.mark.parametrize(
    ("case", "rule"),
    [
        ("prefetch", "stream-race"),
        ("record_stream", "stream-race"),
        ("result_copied", "stream-race"),
        ("cupy_streams", "stream-race"),
        ("graph_input_retaken", "graph-freed-memory"),
        ("sum_into_empty", "uninitialized-read"),
        ("half_the_programs", "grid-too-small"),
    ],
)
def test_a_mistake_between_launches_is_found_at_its_line_and_its_mended_form_is_quiet(case, rule):
    first = between_launches(case, "wrong")["findings"][0]
    assert (first["rule"], first["location"]["line"]) == (rule, marked_line(SAMPLES / "streams.py", case))
    assert rules(between_launches(case, "mended")) == []


@pytest.mark.parametrize(
    ("case", "rule"),
    [
        ("old_tensor_to_pinned", "stream-race"),
        ("updated_in_place", "stream-race"),
    ],
)
def test_patched_launches_show_a_mistake_that_their_arguments_do_not(case, rule):
    (finding,) = between_launches(case, "wrong", options=["--gpu-checks=all"])["findings"]
    assert (finding["rule"], finding["location"]["line"]) == (rule, marked_line(SAMPLES / "streams.py", case))
    assert rules(between_launches(case, "mended", options=["--gpu-checks=all"])) == []


@pytest.mark.parametrize(
    "case", ["ddp", "sharded_with_offload", "offloaded_activations", "graph_trees", "jax_transfers"]
)
def test_right_work_on_many_streams_has_no_finding(case):
    assert rules(between_launches(case, "mended")) == []


def test_a_hung_collective_names_the_rank_that_waits():
    words = ["--hang-timeout", 10, "--output", "r.json", sys.executable, SAMPLES / "streams.py", "late_rank", "wrong"]
    print(launchcheck("run", *words, env=ON_GPU).stderr)
    [finding] = json.loads(Path("r.json").read_text())["findings"]
    assert (finding["rule"], finding["ranks"], finding["kernel"].startswith("nccl")) == ("kernel-hang", [0], True)
    assert finding["python"]["line"] == marked_line(SAMPLES / "streams.py", "collective")
