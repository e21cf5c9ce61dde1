"""What is judged is what runs, although a library, a graph's node or the GPU changes on the way."""

import json
from pathlib import Path

import pytest
from running import PRELOAD, REPOSITORY, execute, program, rules, watched

CHANGES = program("changes")


def line_of(mark):
    lines = (REPOSITORY / "tests/programs/changes.cpp").read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(f"@{mark}"))


@pytest.mark.parametrize(
    ("scenario", "dry_runs"),
    [
        ("good_replaced_before_load", 1),
        ("good_replaced_after_load", 1),
        ("overwritten", 0),
        ("emptied", 0),
        ("node_mended", 1),
        ("node_mended_in_executable", 1),
        ("captured_node_mended", 1),
        ("node_disabled", 1),
        ("node_never_runs", 1),
    ],
)
def test_what_does_not_run_is_no_finding(driver, scenario, dry_runs):
    status, report = watched(CHANGES, scenario, env=driver)
    assert (status, rules(report), report["summary"]["kernels_dry_run"]) == (0, [], dry_runs)


@pytest.mark.parametrize(
    ("scenario", "mark"),
    [
        ("bad_replaced_before_load", "launch"),
        ("bad_replaced_after_load", "launch"),
        ("node_runs", "add"),
        ("node_runs_in_child", "add"),
        ("node_enabled_again", "add"),
        ("node_spoiled", "set"),
        ("node_spoiled_in_executable", "set_in_executable"),
        ("captured_node_runs", "launch"),
    ],
)
def test_what_runs_is_found_where_it_was_given(driver, scenario, mark):
    (finding,) = watched(CHANGES, scenario, env=driver)[1]["findings"]
    assert (finding["rule"], finding["count"], finding["location"]["line"]) == ("buffer-overrun", 1, line_of(mark))


@pytest.mark.parametrize("scenario", ["second_gpu", "second_gpu_later"])
@pytest.mark.parametrize("options", [[], ["--stats"]])
def test_a_kernel_for_any_gpu_is_reported_on_the_one_where_it_ran(scenario, options):
    report = watched(*options, CHANGES, scenario)[1]
    assert [(each["rule"], each["device"]) for each in report["findings"]] == [
        ("buffer-overrun", "GPU 1, Fake H100 (sm_90)")
    ]
    assert report["summary"]["kernels_dry_run"] == 1


def test_a_replaced_library_lends_no_lines_to_the_one_that_is_loaded():
    script = """import ctypes, os, shutil, sys
shutil.copy(sys.argv[1], "plugin.so")
plugin = ctypes.CDLL("./plugin.so")
if sys.argv[2:]:
    os.remove("plugin.so")
    shutil.copy(sys.argv[2], "plugin.so")
plugin.main(2, (ctypes.c_char_p * 2)(b"", b"product"))"""
    for replacement in ([], [program("plugin_12.so")]):
        (finding,) = watched("python3", "-c", script, program("plugin_13.so"), *replacement)[1]["findings"]
        assert ("runtime_mistakes.cu" in json.dumps(finding)) == (not replacement)


def test_threads_that_make_their_first_calls_together_leave_one_record():
    # Reading this keeps the first thread busy while the others arrive.
    Path("known").write_text("[suppress]\nrule = registers\nreason = Known.\n" * 5000)
    variables = PRELOAD | {"LAUNCHCHECK_OUTPUT_DIR": "job", "LAUNCHCHECK_SUPPRESSIONS": "known"}
    for _ in range(5):
        assert execute(CHANGES, "threads_start_together", env=variables).returncode == 0
    assert len(list(Path("job").glob("*.jsonl"))) == 5
