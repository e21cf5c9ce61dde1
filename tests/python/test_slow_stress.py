"""The longest stress tests, which tests/run --all adds."""

import json
from pathlib import Path

from running import FILES, execute, launchcheck, program

STRESS = program("stress")


def under_thread_sanitizer(scenario, **variables):
    # The sanitizer's runtime expects fewer bits of address randomisation than newer kernels give.
    variables |= {"LAUNCHCHECK_OUTPUT": "r.json", "TSAN_OPTIONS": "die_after_fork=0"}
    preload = f"LD_PRELOAD={FILES}/libracing_library.so"
    result = execute("setarch", "-R", "env", preload, program("racing_stress"), scenario, env=variables)
    assert "ThreadSanitizer" not in result.stderr
    assert result.returncode == 0, result.stderr
    return result.stdout, json.loads(Path("r.json").read_text())


def test_64_threads_race_with_nothing_while_modules_come_and_go():
    everything = {"LAUNCHCHECK_STATS": 1, "LAUNCHCHECK_ALSO_ON": "t4", "LAUNCHCHECK_OUTPUT_DIR": "job"}
    for variables in ({}, everything):
        _, report = under_thread_sanitizer("threads", **variables)
        assert (report["summary"]["launches"], report["summary"]["mispredicted"]) == (64 * 10 * 20, 0)
        assert [each["count"] for each in report["findings"] if each["rule"] == "launch-bounds"] == [64 * 5]


def test_nor_do_threads_whose_data_is_copied():
    under_thread_sanitizer("threads_with_data")
    _, report = under_thread_sanitizer("threads_with_data", LAUNCHCHECK_REQUIRE_CHECKED=1)
    assert [each["rule"] for each in report["findings"]] == ["buffer-overrun"]


def test_nor_do_forks_in_the_middle_of_that():
    # A child can inherit a held lock of the sanitizer's own allocator, and hang. test_stress.py needs all 40 to end.
    assert int(under_thread_sanitizer("forks")[0]) > 20


def test_a_million_distinct_bad_launches_stay_bounded_and_say_what_was_dropped():
    result = launchcheck("run", "--output-dir", "job", "--output", "r.json", STRESS, "ever_new_mistakes")
    peaks = [int(line) for line in result.stdout.split()]
    assert peaks[-1] - peaks[0] < 1024
    assert sum(path.stat().st_size for path in Path("job").rglob("*")) + len(result.stderr) < 4 << 20
    report = json.loads(Path("r.json").read_text())
    assert (len(report["findings"]), report["summary"]["dropped_errors"]) == (1000, 500000)
    assert sum(each["count"] for each in report["findings"]) == 500000
    assert "dropped: 500000 findings" in result.stderr


def test_ten_thousand_streams_and_a_hundred_million_launches_stay_bounded():
    result = launchcheck("run", "--output", "r.json", STRESS, "many_streams", 10**8)
    peaks = [int(line.split()[0]) for line in result.stdout.splitlines()]
    assert (len(peaks), json.loads(Path("r.json").read_text())["findings"]) == (10, [])
    assert peaks[-1] - peaks[0] < 1024
    assert peaks[-1] < 100 << 10
