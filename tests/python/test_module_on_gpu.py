"""The Python module with the real PyTorch and Triton. test_module.py has the finer points, on the fake driver."""

import importlib.util
import json
import sys

import pytest
from running import FROM_SOURCE, ON_GPU, SAMPLES, execute, marked_line

HAS_ALL = all(map(importlib.util.find_spec, ["torch", "triton"]))
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_ALL, reason="it needs PyTorch and Triton")]
SCRIPT = SAMPLES / "judging.py"


@pytest.mark.parametrize("options", [[], ["--gpu-checks"]], ids=["dry_runs", "gpu_checks"])
def test_a_harness_enables_itself_judges_each_region_and_pauses(options):
    result = execute(sys.executable, "-B", SCRIPT, *options, env=FROM_SOURCE | ON_GPU)
    print(result.stderr)
    assert result.returncode == 0
    *judged, with_pause = map(json.loads, result.stdout.splitlines())
    wrong = [[[["buffer-overrun", marked_line(SCRIPT, mark)]], [], False] for mark in ("store", "gather")]
    assert judged == [*wrong, [[], [], True], [[], [], True]] * 12
    assert with_pause == [[], ["paused"], False]
