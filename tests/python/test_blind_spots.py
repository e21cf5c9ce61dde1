"""What launchcheck could not see is said, so that no gate passes for want of it."""

import json
import sys
from pathlib import Path

import pytest
from running import DEMO, DEMO_RULES, FAKE_DRIVER, blind_spots, launchcheck, merged, program, rules, script, watched

GOOD = program("other_devices")


def test_a_report_beside_records_is_merged_unless_it_was_made_from_them():
    Path("job").mkdir()
    launchcheck("run", "--output-dir", "job/records", "--output", "job/own.json", DEMO)
    Path("job/settings.json").write_text("[1, 2]")
    assert [each["count"] for each in merged("job", "--require-no-blind-spots")[1]["findings"]] == [1, 1, 1]
    Path("other").mkdir()
    launchcheck("run", "--output", "other/bad.json", DEMO)
    launchcheck("run", "--output-dir", "other/records", GOOD)
    status, report = merged("other")
    assert (status, rules(report)) == (1, DEMO_RULES)


def test_a_report_with_only_blind_spots_is_named_as_left_out():
    Path("job").mkdir()
    launchcheck("run", "--output-dir", "job", "--output", "job/own.json", GOOD)
    assert merged("job", "--require-no-blind-spots")[0] == 0
    launchcheck("run", "--output", "job/blind.json", "true")
    status, report = merged("job", "--require-no-blind-spots")
    assert (status, "blind.json is left out" in blind_spots(report)[0]) == (1, True)


@pytest.mark.parametrize(("earlier", "status"), [(GOOD, 0), (DEMO, 1)])
def test_an_earlier_job_is_a_blind_spot_if_it_has_an_error(earlier, status):
    for each in (earlier, GOOD):
        launchcheck("run", "--output-dir", "job", each)
    assert (merged("job")[0], merged("job", "--require-no-blind-spots")[0]) == (0, status)


@pytest.mark.parametrize(
    ("wait", "is_lost"),
    [
        ("pass", True),
        ("cuda.cuStreamSynchronize(made(cuda.cuStreamCreate, 1))", True),
        ("cuda.cuStreamSynchronize(stream)", False),
        ("cuda.cuMemcpyDtoH_v2(byref(c_uint64()), buffer, c_size_t(8))", False),
        ("cuda.cuMemFree_v2(buffer)", False),
    ],
)
def test_what_instrumented_kernels_found_is_read_or_said_to_be_lost_at_an_abrupt_exit(wait, is_lost):
    command = script(f"""
        start()
        buffer, stream = zeros(), made(cuda.cuStreamCreate, 0)
        launch(kernel(), buffer, stream=stream)
        {wait}
        os._exit(0)
    """)
    status, report = watched("--gpu-checks", "--require-no-blind-spots", *command, env={"FAKE_CUDA_OFFSET": 8000})
    lost = any("what --gpu-checks found in those is lost" in each for each in blind_spots(report))
    assert (status, lost) == (1, is_lost)
    assert is_lost or rules(report) == ["buffer-overrun"]


def test_a_rank_that_leaves_the_verdict_to_report_says_so():
    result = launchcheck("run", "--output-dir", "job", DEMO, env={"RANK": 0})
    assert (result.returncode, "'launchcheck report job' decides" in result.stderr) == (0, True)
    assert "decides" not in launchcheck("run", "--output-dir", "job", GOOD, env={"RANK": 0}).stderr


@pytest.mark.parametrize(("target", "count"), [("buffer", 1), ("zeros()", 0)])
def test_a_race_that_only_a_host_function_may_order_is_a_blind_spot(target, count):
    command = script(f"""
        start()
        buffer, first, second = zeros(), made(cuda.cuStreamCreate, 1), made(cuda.cuStreamCreate, 1)
        target, callback = {target}, ctypes.CFUNCTYPE(None, c_void_p)(lambda _: None)
        cuda.cuLaunchHostFunc(first, callback, None)
        launch(kernel(), buffer, stream=first)
        cuda.cuMemsetD8Async(target, 0, c_size_t(1024), second)
        cuda.cuCtxSynchronize()
    """)
    status, report = watched("--require-no-blind-spots", *command)
    assert (status, rules(report), len(blind_spots(report))) == (count, [], count)


@pytest.mark.parametrize(("seconds", "expected"), [(0.1, []), (4, ["1 process outlived the program, such as sleep"])])
def test_a_process_that_outlives_the_program_is_counted(seconds, expected):
    _, report = watched("sh", "-c", f"{GOOD}; sleep {seconds} >/dev/null 2>&1 &")
    assert [each.partition(", so")[0] for each in blind_spots(report)] == expected


@pytest.mark.parametrize(("child", "count"), [("import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)", 1), ("pass", 0)])
def test_a_child_without_the_library_is_a_blind_spot_if_it_uses_cuda(child, count):
    command = script(f"""
        import subprocess
        start()
        subprocess.run([{sys.executable!r}, "-c", "{child}; import time; time.sleep(1)"], env={FAKE_DRIVER!r})
    """)
    status, report = watched("--require-no-blind-spots", *command)
    assert (status, ["without our LD_PRELOAD" in each for each in blind_spots(report)]) == (count, [True] * count)


@pytest.mark.parametrize(("block", "status"), [(2000, 1), (256, 0)])
def test_a_process_with_no_free_descriptor_still_fails_the_job(block, status):
    command = script(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        start()
        launch(kernel(), zeros(), block={block})
    """)
    assert launchcheck("run", "--output", "r.json", *command).returncode == status
    assert "could keep no record" in blind_spots(json.loads(Path("r.json").read_text()))[0]
