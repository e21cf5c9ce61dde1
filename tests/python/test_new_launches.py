"""Launches are dry-run for what is new in them, however late they come, and at a bounded cost."""

import json
from pathlib import Path

import pytest
from running import FILES, REPOSITORY, launchcheck, merged, program, rules, watched

NEW = program("new_launches")


def line_of(mark):
    lines = (REPOSITORY / "tests/programs/new_launches.cpp").read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(f"@{mark}"))


def dry_runs(*words):
    return launchcheck("run", "--verbose", "--quiet", *words).stderr.count("dry run: fill with")


@pytest.mark.parametrize(
    "scenario",
    [
        "larger_grid_after_8",
        "larger_grid",
        "larger_grid_among_steps",
        "larger_count",
        "smaller_buffer",
        "ragged_batch",
        "after_many_shapes",
        "other_thread",
        "last_offset",
        "late_argument",
    ],
)
def test_a_late_mistake_is_found_at_its_own_line(driver, scenario):
    (finding,) = watched(NEW, scenario, env=driver)[1]["findings"]
    assert finding["rule"] == "buffer-overrun"
    assert line_of(scenario.removesuffix("_after_8")) in [frame.get("line") for frame in finding["stack"]]


@pytest.mark.parametrize("option", ["--stats", "--faults=mark", "--dry-run=all"])
def test_it_is_found_off_the_fast_path_too(option):
    assert rules(watched(option, NEW, "ragged_batch")[1]) == ["buffer-overrun"]


@pytest.mark.parametrize("scenario", ["whole_batches", "equal", "steps"])
def test_a_good_loop_is_followed_in_every_launch(driver, scenario):
    status, report = watched(NEW, scenario, env=driver)
    (entry,) = report["coverage"]
    assert (status, rules(report), entry["checked"]) == (0, [], "followed")
    assert (entry["launches"], entry["launches_checked"]) == (20000, 20000)


def test_launches_that_were_passed_over_are_counted_unless_each_must_be_checked():
    result = launchcheck("run", "--output", "r.json", NEW, "pieces")
    report = json.loads(Path("r.json").read_text())
    (entry,) = report["coverage"]
    passed_over = report["summary"]["launches_passed_over"]
    assert (result.returncode, rules(report), entry["cause"], entry["launches"]) == (0, [], "passed-over", 3001)
    assert entry["launches_checked"] + passed_over == 3001
    assert f"The dry runs passed over {passed_over} launches." in result.stderr
    assert merged("r.json", "--require-checked")[0] == 1

    status, report = watched("--require-checked", NEW, "pieces")
    assert (status, rules(report), report["coverage"][0]["launches_checked"]) == (0, [], 3001)


def test_repeats_of_a_launch_that_was_passed_over_are_counted_too():
    report = watched(NEW, "cycle")[1]
    (entry,) = report["coverage"]
    assert (entry["launches"], entry["launches_checked"] < 10000) == (20000, True)
    assert entry["launches_checked"] + report["summary"]["launches_passed_over"] == 20000


def test_a_process_that_is_killed_still_tells_of_the_launches_that_it_passed_over():
    report = watched(NEW, "killed_among_shapes")[1]
    assert (report["summary"]["launches_passed_over"] > 19000, report["coverage"][0]["cause"]) == (True, "passed-over")


@pytest.mark.parametrize(("scenario", "most"), [("equal", 1), ("steps", 1), ("whole_batches", 1), ("shapes", 1000)])
def test_few_of_20000_launches_are_dry_run(scenario, most):
    assert 1 <= dry_runs(NEW, scenario) <= most


def test_all_takes_each_launch_that_differs_at_all():
    assert (dry_runs("--dry-run", "all", NEW, "equal"), dry_runs("--dry-run", "all", NEW, "steps")) == (2, 20000)


def test_a_mistake_that_is_made_again_is_counted():
    assert sum(each["count"] for each in watched(NEW, "two_lines")[1]["findings"]) == 2


@pytest.mark.parametrize(
    ("following", "expected"),
    [
        ("scale_from 4 256 0 again,3,1000", ["grid-too-small"]),
        ("scale_from 3 256 0 again,0,700", ["grid-too-small"]),
        ("scale_from 1 256 0 again,768,1000", []),
        ("scale_from 3 256 0 again,768,1000", []),
        ("scale_from 1 256 0 again,3,200", []),  # As a tail that is told its first block would be.
        ("one_too_many 3 256 0 again,232", []),  # As one that is told how many are left.
        ("scale 3 256 0 again,1", []),  # As a host loop that is told its iteration.
    ],
)
def test_a_grid_is_too_small_unless_the_next_launch_may_do_the_rest(following, expected):
    launches = f"scale 3 256 0 buffer:4000,1000 {following}".split()
    assert rules(watched(program("launch_typed"), FILES / "images/wrong.fatbin", *launches)[1]) == expected
