"""stream-race, uninitialized-read in global memory and larger cases of grid-too-small, on the fake driver and a GPU."""

import json
import re
from pathlib import Path

import pytest
from running import ON_GPU, REPOSITORY, launchcheck, marked_line, program, rules, watched

SOURCE = REPOSITORY / "tests/programs/between_launches.cpp"
KERNELS = REPOSITORY / "tests/programs/steps.cu"
RIGHT = [
    *re.findall(r"NAMED\((right_\w+)\)", SOURCE.read_text()),
    *["right_order_by_" + name for name in re.findall(r" ORDERED_BY\((\w+_\w+)\)", SOURCE.read_text())],
]
ARGUMENT = "bytes 0 to 3 of the allocation of argument 0"
BUFFER = "bytes 0 to 399999 of an allocation of 400000 bytes"
WRONG = {
    "copy_then_kernel": ("stream-race", f"twice reads {ARGUMENT}, which a copy on another stream may still be writing"),
    "kernel_then_copy": ("stream-race", "which fill on another stream may still be writing"),
    "kernel_after_a_calm": ("stream-race", "which twice on another stream may still be writing"),
    "input_overwritten": ("stream-race", "which twice on another stream may still be reading"),
    "two_kernels": ("stream-race", "which fill on another stream may still be writing"),
    "freed_on_another_stream": (
        "stream-race",
        f"a free releases {BUFFER}, which fill on another stream may still be using",
    ),
    "pageable_copy_still_under_way": ("stream-race", f"twice reads {ARGUMENT}, which a pageable copy on another"),
    "staging_refilled": ("host-race", "the host changes byte 399998 of a pinned buffer, which this copy may still"),
    "set_on_legacy_stream": ("stream-race", f"tally atomically updates {ARGUMENT}, which a memset on another stream"),
    "replay": ("stream-race", f"twice reads {ARGUMENT}, which a copy"),
    "only_writer_has_no_ptx": (
        "stream-race",
        f"a copy reads {BUFFER}, which fill on another stream may still be writing",
    ),
    "reader_has_no_ptx": ("stream-race", f"twice is given {BUFFER}, which a copy"),
    "sum_not_cleared": ("uninitialized-read", f"atomically updates {ARGUMENT}, which nothing has written"),
    "copy_in_elements": ("uninitialized-read", "reads bytes 399360 to 399363 of the allocation of argument 0"),
    "only_read_before": ("uninitialized-read", "of the allocation of argument 0, which nothing has written"),
    "allocated_again": ("uninitialized-read", f"atomically updates {ARGUMENT}"),
    "unwritten_at_replay": ("uninitialized-read", f"atomically updates {ARGUMENT}"),
    "half_a_grid": (
        "grid-too-small",
        "the grid has 49920 threads along x, and the kernel's bounds check admits 100000",
    ),
    "half_a_grid_for_a_kernel": ("grid-too-small", "the grid has 49920 threads along x"),
    "axes_exchanged": ("grid-too-small", "the grid has 208 threads along y, and the kernel's bounds check admits 500"),
}


@pytest.fixture(scope="module")
def findings_of(on_gpu):
    def run(*words):
        _, report = watched(program("between_launches"), *words, env=ON_GPU if on_gpu else {})
        assert report["summary"]["exit_status"] == 0
        return report["findings"]

    return run


def lines_of(finding):
    """The scenario's line, and those of the related places."""
    return [finding["location"]["line"], *[each["location"]["line"] for each in finding["related"]]]


def marked(*marks):
    return [marked_line(KERNELS if mark in ("fill", "twice", "tally") else SOURCE, mark) for mark in marks]


@pytest.mark.parametrize("name", WRONG)
def test_a_mistake_is_one_finding_and_its_mended_form_none(name, findings_of):
    (finding,) = findings_of(name)
    assert (finding["rule"], finding["severity"]) == (WRONG[name][0], "warning")
    assert WRONG[name][1] in finding["message"]
    assert findings_of(name, "mended") == []


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_program_has_no_finding(name, findings_of):
    assert findings_of(name) == []


def test_a_race_has_both_sites_both_streams_and_the_call_that_orders_them(findings_of):
    (finding,) = findings_of("copy_then_kernel")
    assert lines_of(finding) == marked("after_copy", "copy_in")
    assert [finding["witness"]["location"]["line"]] == marked("twice")
    assert len(set(re.findall(r"stream (0x\w+)", finding["notes"][0]))) == 2
    assert "cudaStreamWaitEvent" in finding["fix"]["text"]
    assert lines_of(*findings_of("kernel_then_copy")) == marked("copy_out", "before_copy", "fill")
    assert lines_of(*findings_of("replay"))[:1] == marked("replay")


def test_a_kernel_with_no_ptx_is_accused_with_the_ground_for_it(findings_of):
    assert "nothing else has written them" in findings_of("only_writer_has_no_ptx")[0]["notes"][1]
    assert "the copy writes all of the buffer" in findings_of("reader_has_no_ptx")[0]["notes"][1]


def test_a_free_or_a_pageable_copy_may_instead_go_to_the_other_stream(findings_of):
    assert findings_of("freed_on_another_stream")[0]["fix"]["text"].endswith("Or free the buffer on the first stream.")
    (staged,) = findings_of("pageable_copy_still_under_way")
    assert staged["fix"]["text"].endswith("Or make the copy on the second stream.")


def test_an_unwritten_read_stands_at_its_launch_or_replay(findings_of):
    (finding,) = findings_of("sum_not_cleared")
    assert [finding["location"]["line"], finding["witness"]["location"]["line"]] == marked("sum", "tally")
    assert "sizeof" not in json.dumps(finding)
    assert lines_of(*findings_of("unwritten_at_replay"))[:1] == marked("first_replay")


def test_a_copy_of_as_many_bytes_as_there_are_elements_lacks_a_sizeof(findings_of):
    (finding,) = findings_of("copy_in_elements")
    assert finding["fix"]["text"] == "Give the size in bytes, with sizeof: 400000, not 100000."
    assert marked("elements")[0] in lines_of(finding)


def test_a_short_grid_names_its_reader_and_the_grid_that_does_all(findings_of):
    (finding,) = findings_of("half_a_grid")
    assert (lines_of(finding), finding["fix"]["launch"]["grid"]) == (marked("half", "download"), [391, 1, 1])
    fix = findings_of("axes_exchanged")[0]["fix"]
    assert (fix["text"], fix["launch"]["grid"]) == (
        "Exchange the grid's x and y: (13, 32, 1), not (32, 13, 1).",
        [13, 32, 1],
    )


@pytest.mark.parametrize(("options", "words"), [([], []), (["--dry-run", "all"], ["kernels"])])
def test_random_programs_have_just_the_races_that_a_plain_model_gives(options, words):
    def run(mode):
        result = launchcheck("run", "--output", "r.json", *options, program("random_streams"), 1000, mode, *words)
        return dict(line.split() for line in result.stdout.splitlines()), json.loads(Path("r.json").read_text())

    assert rules(run("clean")[1]) == []
    planted, report = run("planted")
    assert set(rules(report)) == {"stream-race", "host-race"}
    assert sum(each["count"] for each in report["findings"]) == sum(map(int, planted.values())) > 800
    assert len(planted) == 4 + len(words) and min(map(int, planted.values())) > 20


@pytest.mark.gpu
def test_random_programs_with_patched_kernels_have_no_false_race():
    report = watched("--gpu-checks=all", program("random_streams"), 200, "clean", "bare", env=ON_GPU)[1]
    assert (rules(report), report["summary"]["exit_status"]) == ([], 0)
