"""The bugs of tests/planted, on a GPU. A change that finds another adds it to found.json there."""

import importlib.util
import json
import shutil
import sys
from pathlib import Path

import pytest
from running import ON_GPU, REPOSITORY, TOOL, execute, has_sm_90

PLANTED = REPOSITORY / "tests/planted"
GUILTY = {
    "ext_int32_overflow": "pick_kernel",
    "ext_cpu_tensor": "scale_kernel",
    "ext_backward_expanded_grad": "scale_backward_kernel",
    "triton_int32_overflow": "softmax",
    "torch_embedding_index": "gather_kernel",
    "torch_label_out_of_range": "nll_loss_forward",
    "compile_embedding_index": "fused_embedding_gelu",
}


@pytest.mark.parametrize(("language", "modules"), [("C++", []), ("Python", ["torch", "triton", "cupy"])])
def test_what_was_found_is_still_found_and_nothing_mended_is(language, modules):
    if not has_sm_90():
        pytest.skip("it needs an sm_90 GPU")
    if not shutil.which("nvcc") or not all(map(importlib.util.find_spec, modules)):
        pytest.skip(f"it needs {', '.join(['nvcc', *modules])}")
    result = execute(
        sys.executable, PLANTED / "run.py", "--tool", TOOL, "--out", ".", language, env=ON_GPU, timeout=1400
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    bugs = {case["name"]: case["bug"] for case in json.loads(Path("results.json").read_text())}
    found = {name: bug["rules"] for name, bug in bugs.items()}
    expected = json.loads((PLANTED / "found.json").read_text())[language]
    assert expected
    assert {name: rules for name, rules in expected.items() if not set(rules) <= set(found[name])} == {}
    assert [name for name, kernel in GUILTY.items() if name in bugs and kernel not in bugs[name]["suspect"]] == []
