"""--gpu-checks on the fake driver, which acts out one access of an instrumented kernel."""

import shutil
from pathlib import Path

import pytest
from running import FILES, PRELOAD, REPOSITORY, execute, launchcheck, marked_line, program, rules, watched

NO_DATA = ["--read-data", "off"]
SCATTERS = program("scatters")
PROGRAMS = REPOSITORY / "tests/programs"


def typed(kernel, arguments, block=32):
    return [program("launch_typed"), FILES / "images/gpu_checks.ptx", kernel, 1, block, 0, arguments]


def causes(report):
    return [(each["bounds"]["checked"], each["bounds"].get("cause")) for each in report["coverage"]]


@pytest.mark.parametrize("dry_runs", ["sampled", "off"])
@pytest.mark.parametrize("how", ["launch", "graph"])
def test_the_last_element_is_good_and_the_next_is_an_overrun(how, dry_runs):
    words = ["--gpu-checks", "--require-checked", "--dry-run", dry_runs, SCATTERS, how]
    status, report = watched(*words, env={"FAKE_CUDA_OFFSET": 252})
    assert (status, causes(report), report["summary"]["launches"]) == (0, [("gpu", None)], 1)

    status, report = watched(*words, env={"FAKE_CUDA_OFFSET": 256})
    (finding,) = report["findings"]
    assert (status, finding["rule"], finding["kernel"], finding["count"]) == (1, "buffer-overrun", "scatter", 1)
    assert finding["message"] == (
        "thread (31, 0, 0) of block (0, 0, 0) writes byte 256 of the allocation of argument 0, which has 256"
    )
    assert finding["launch"]["grid"] == [2, 1, 1]
    assert finding["location"]["line"] == marked_line(PROGRAMS / "scatters.cpp", "launch")
    assert finding["witness"]["location"]["line"] == marked_line(PROGRAMS / "gpu_checks.cu", "scatter")


@pytest.mark.parametrize("how", ["launch", "graph", "unload", "reset", "unawaited"])
def test_a_record_is_read_at_the_programs_next_wait_or_at_its_end(how):
    output = execute(SCATTERS, how, "aloud", env=PRELOAD | {"LAUNCHCHECK_GPU_CHECKS": 1, "FAKE_CUDA_OFFSET": -4}).stderr
    before, after = output.split("error[buffer-overrun]")
    assert (before, "waited\n" in after) == ("launched\n", how != "unawaited")
    assert "GPU checks: checked the bounds of every global access in 1 of your 1 kernel." in after


def test_an_installed_kernel_is_instrumented_only_for_all_and_its_write_is_not_dropped():
    Path("site-packages").mkdir()
    image = Path(shutil.copy(FILES / "images/gpu_checks.ptx", "site-packages")).absolute()
    words = ["--dry-run", "off", program("patched"), image, "scatter", 0, "launch"]
    assert rules(watched("--gpu-checks", *words, env={"FAKE_CUDA_OFFSET": 256})[1]) == []
    report = watched("--gpu-checks=all", *words, env={"FAKE_CUDA_OFFSET": 256})[1]
    assert (rules(report), report["summary"]["other_kernels_on_gpu"]) == (["buffer-overrun"], 1)
    assert report["findings"][0]["notes"][-1] == "The access was not stopped, so later results may be wrong."


def test_the_gpu_vouches_for_the_bounds_alone():
    (entry,) = watched("--gpu-checks", *NO_DATA, SCATTERS, "launch", env={"FAKE_CUDA_OFFSET": 252})[1]["coverage"]
    assert (entry["bounds"], entry["races"]["cause"]) == ({"checked": "gpu"}, "index-from-data")
    assert (entry["checked"], "racecheck" in entry["remedy"]) == ("partly", True)


def test_without_the_option_the_kernel_itself_runs_and_the_coverage_suggests_it():
    status, report = watched(*NO_DATA, SCATTERS, "launch", env={"FAKE_CUDA_OFFSET": 256})
    assert (status, causes(report)) == (0, [("partly", "index-from-data")])
    assert report["coverage"][0]["remedy"] == "--gpu-checks would check its bounds."


@pytest.mark.parametrize(
    ("kernel", "arguments", "cause", "reason"),
    [
        ("recurses", "buffer:256", "gpu-no-twin", "it ran without GPU checks: a function calls itself"),
        ("in_variable", "buffer:256", "gpu-no-twin", "the driver does not tell where `counters` lies"),
        ("by_local_table", "buffer:256,buffer:256", "gpu-pointer-from-memory", "its pointer comes from memory"),
        ("signals", "4096,4096", "gpu-unknown-buffer", "its argument points into no known buffer"),
    ],
)
def test_the_coverage_says_what_was_not_checked(kernel, arguments, cause, reason):
    status, report = watched("--gpu-checks", *NO_DATA, *typed(kernel, arguments))
    assert (status, causes(report)) == (0, [("partly", cause)])
    assert reason in report["coverage"][0]["reason"]


def test_a_bad_launch_gets_its_own_kernels_error():
    words = typed("bounded", "buffer:4096", block=65)
    assert launchcheck("run", "--gpu-checks", *words).stdout == execute(*words).stdout
    report = watched("--gpu-checks", *words)[1]
    assert (rules(report), causes(report)) == (["launch-bounds"], [("no", "refused")])


def test_what_the_dry_run_has_reported_of_a_launch_is_not_counted_again():
    report = watched("--gpu-checks", *typed("bounded", "buffer:64"), env={"FAKE_CUDA_OFFSET": 64})[1]
    assert [(each["rule"], each["count"]) for each in report["findings"]] == [("buffer-overrun", 1)]
