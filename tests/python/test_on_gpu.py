"""Jobs, surveys and the library on a real GPU."""

import importlib.util
import sys

import pytest
from running import ON_GPU, SAMPLES, TOOL, execute, launchcheck, merged, program, rules, run_suite, succeed

pytestmark = pytest.mark.gpu
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="there is no PyTorch")


def torchrun(ranks):
    return [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={ranks}",
    ]


def test_the_librarys_verdicts_on_live_kernels_are_the_drivers():
    print(succeed(program("live_checks"), env=ON_GPU))


def test_other_gpus_are_judged_with_their_own_registers():
    launchcheck("run", "--also-on", "rtx-3090", "--stats", "--output", "r.json", program("other_devices"), env=ON_GPU)
    report = merged("r.json")[1]
    assert rules(report) == ["shared-limit", "registers", "shared-limit"]
    assert sum(each["launches"] for each in report["stats"]) == report["summary"]["launches"] == 1006


@needs_torch
def test_under_torchrun():
    kept = ["run", "--quiet", "--output-dir", "job"]
    script = SAMPLES / "training.py"
    succeed(*torchrun(4), "--no-python", TOOL, *kept, sys.executable, script, "mistake", env=ON_GPU)
    print(launchcheck("report", "job").stdout)
    status, report = merged("job", "--expect-ranks", 4)
    assert (status, rules(report), report["findings"][0]["ranks"]) == (1, ["grid-dimension"], [0, 1, 2, 3])
    assert report["findings"][0]["location"]["file"].endswith("training.py")

    # The other way round, and with none of cuBLAS's choices for this GPU held against another.
    succeed(TOOL, *kept, "--stats", "--also-on", "t4,a100", *torchrun(2), script, env=ON_GPU)
    print(launchcheck("report", "job").stdout)
    status, report = merged("job", "--expect-ranks", 2, "--require-launches")
    summary = report["summary"]
    assert (status, report["findings"], summary["jobs_left_out"]) == (0, [], 1)
    assert [each.partition(" in ")[0] for each in summary["blind_spots"]] == ["an earlier job"]
    assert sum(each["launches"] for each in report["stats"]) == summary["launches"]
    assert summary["also_on_judged"] > 0 and summary["also_on_skipped"] > 0
    assert execute(TOOL, "report", "job", "--expect-ranks", 4).returncode == 1


@needs_torch
@pytest.mark.parametrize("workers", [0, 4])
def test_a_fault_in_pytorch_is_blamed_on_its_own_test_alone(workers):
    result, outcomes = run_suite("--launchcheck", "-n", workers, SAMPLES / "torch_faults.py", env=ON_GPU)
    print(result.stdout)
    assert [name for name, (kind, _) in outcomes.items() if kind in ("failed", "error")] == ["test_guilty"]
    assert "error[kernel-fault]" in result.stdout
