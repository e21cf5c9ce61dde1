"""The bugs of tests/planted, on a GPU. found.json there has the rules that find each, and none for a miss."""

import importlib.util
import json
import shutil
import sys

import pytest
from running import REPOSITORY, TOOL, has_sm_90

PLANTED = REPOSITORY / "tests/planted"
sys.path.append(str(PLANTED))

import run as planted  # noqa: E402

pytestmark = pytest.mark.gpu
FOUND = json.loads((PLANTED / "found.json").read_text())
GUILTY = {
    "ext_int32_overflow": "pick_kernel",
    "ext_cpu_tensor": "scale_kernel",
    "ext_backward_expanded_grad": "scale_backward_kernel",
    "triton_int32_overflow": "softmax",
    "torch_embedding_index": "gather_kernel",
    "torch_label_out_of_range": "nll_loss_forward",
    "compile_embedding_index": "fused_embedding_gelu",
    "index_select": "indexSelect",
    "embedding_bag": "EmbeddingBag",
    "graph_bad_token": "gather_kernel",
    "compiled_position": "fused_index",
    "gpt2_context_overflow": "gather_kernel",
    "as_strided_freed": "MulFunctor",
}


@pytest.fixture(scope="module")
def bench(tmp_path_factory, worker_id):
    if (
        not has_sm_90()
        or not shutil.which("nvcc")
        or not all(map(importlib.util.find_spec, ["torch", "triton", "cupy"]))
    ):
        pytest.skip("it needs an sm_90 GPU, nvcc, PyTorch, Triton and CuPy")
    own = tmp_path_factory.getbasetemp()
    of_all_workers = own if worker_id == "master" else own.parent
    return planted.Bench(planted.parse_options(["--tool", str(TOOL), "--out", str(of_all_workers / "planted")]))


@pytest.mark.parametrize("name", planted.BUILDS)
def test_the_cases_build(bench, name):
    bench.build(name)
    assert (bench.built / name).exists() or (bench.built / f"{name}.so").exists()


@pytest.mark.parametrize("case", planted.all_cases(), ids=lambda case: case.name)
def test_what_was_found_is_still_found_and_nothing_mended_is(bench, case, record_property):
    print(bench.try_case(case).line())
    record_property("planted", json.dumps([case.group, case.bug and case.bug.rules, case.mended.rules]))
    if case.mended.result == "skipped":
        pytest.skip("a package is missing")
    assert (case.mended.rules, case.mended.result) == ([], "right")
    if case.bug:
        assert set(FOUND[case.group][case.name]) <= set(case.bug.rules)
        assert GUILTY.get(case.name, "") in case.bug.suspect
        assert case.name not in GUILTY or "# BUG" in case.bug.first_line


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("extension_slot", ["--gpu-checks=all"]),
        ("extension_slot_fault", ["--gpu-checks=all"]),
        ("cublas_leading_dimension", ["--gpu-checks=all"]),
        ("pallas_tail", ["--gpu-checks=all", "env", "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async"]),
        ("pointer_array_size", ["--gpu-checks"]),
        ("grouped_size", ["--gpu-checks"]),
    ],
)
def test_gpu_checks_find_an_overrun_with_no_ptx_or_through_a_pointer_from_memory(bench, name, words):
    (case,) = (each for each in planted.all_cases() if each.name == name)
    command = [*words, *bench.command_of(case)]
    bug, mended = (bench.watch(f"{name}.checked.{form}", [*command, form], 300) for form in ["bug", "ok"])
    if mended.result == "skipped":
        pytest.skip("a package is missing")
    assert ("buffer-overrun" in bug.rules, mended.rules, mended.result) == (True, [], "right")


def test_the_readme_shows_a_real_finding(bench):
    (case,) = (each for each in planted.all_cases() if each.name == "page_count")
    bench.watch("readme", [*bench.command_of(case), "bug"], 300)
    printed = (bench.out / "readme.log").read_text().replace(f"{PLANTED}/serving/", "").splitlines()
    shown = (REPOSITORY / "README.md").read_text().split("```\nerror[")[1].split("```")[0]
    assert [line for line in f"error[{shown}".splitlines() if line not in printed] == []
