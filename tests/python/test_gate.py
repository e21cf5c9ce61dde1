"""What fails a job: requirements and suppressions."""

import json
from pathlib import Path

import pytest
from running import (
    DEMO,
    DEMO_RULES,
    PRELOAD,
    REPOSITORY,
    assert_refused,
    execute,
    launchcheck,
    merged,
    program,
    rules,
    watched,
)

ROOT = ["--source-root", REPOSITORY]
KNOWN = "version = 1\n\n[suppress]\nrule = block-threads\nkernel = mul*\npath = tests/programs\nreason = See #12\n"


def test_a_job_that_ran_nothing_is_not_green():
    assert watched("true")[0] == 0
    status, report = watched("--require-launches", "--fail-on", "never", "true")
    assert (status, report["summary"]["unmet"]) == (1, ["--require-launches: no kernel was seen to run"])
    assert watched("--require-launches", "--fail-on", "never", DEMO)[0] == 0
    assert_refused(launchcheck("run", "--quiet", "--require-launches", "true"), "not met: --require-launches", 1)
    assert watched("true", env={"LAUNCHCHECK_REQUIRE_LAUNCHES": 1})[0] == 1
    assert watched("true", env={"LAUNCHCHECK_REQUIRE_LAUNCHES": 0})[0] == 0


def test_a_job_with_a_layer_shut_is_not_green():
    options = ["--require-coverage", "--fail-on", "never"]
    assert watched(*options, program("fake_static_12"), "swapped")[0] == 0
    assert watched(*options, "--cupti", "off", program("fake_static_12"), "swapped")[0] == 1


def test_a_flag_does_not_swallow_the_program():
    assert launchcheck("run", "--quiet", "--stats", "echo", "--quiet").stdout == "--quiet\n"


def test_a_suppressed_finding_does_not_fail_and_keeps_its_reason():
    Path("known").write_text(KNOWN + "[suppress]\nrule = registers\nreason = Long gone.\n")
    status, report = watched("--suppressions", "known", *ROOT, DEMO)
    assert (status, rules(report), report["summary"]["errors"]) == (1, DEMO_RULES[1:], 2)
    assert [each["suppressed_for"] for each in report["suppressed"]] == ["See #12"]
    assert report["summary"]["unused_suppressions"] == ["known:8: registers"]
    assert "block-threads" not in launchcheck("run", "--suppressions", "known", *ROOT, DEMO).stderr


@pytest.mark.parametrize(
    ("line", "fits"),
    [
        ("kernel = multiply", True),
        ("kernel = mul", False),
        ("path = ./tests/", True),
        ("path = tests/**/programs/*.cpp", True),
        ("path = tests/prog", False),
        ("severity = warning", False),
    ],
)
def test_what_an_entry_fits(line, fits):
    Path("known").write_text(f"[suppress]\nrule = block-*\n{line}\nreason = Known.")
    assert ("block-threads" not in rules(watched("--suppressions", "known", *ROOT, DEMO)[1])) == fits


@pytest.mark.parametrize(
    "source",
    [
        "\ufeff" + KNOWN.replace("\n", "\r\n"),
        KNOWN.replace("\n", " \t\n\n  "),
        KNOWN.replace(" = ", ": ").replace("rule", "Rule").replace("block-threads", "BLOCK_THREADS"),
        KNOWN.replace("mul*", '"mul*"  # and its kin').replace(" = ", "\u00a0= "),
        KNOWN.replace("See #12", "See\n    #12 is a comment\n    #12").replace("See", "See #12"),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(source):
    Path("known").write_bytes(source.encode())
    assert [each["suppressed_for"] for each in watched("--suppressions", "known", *ROOT, DEMO)[1]["suppressed"]] == [
        "See #12"
    ]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (KNOWN.replace("reason = See #12", ""), "known:3: this entry has no reason"),
        (KNOWN.replace("block-threads", "block-thread"), "known:4: there is no rule 'block-thread'"),
        (KNOWN.replace("kernel", "kernal"), "known:5: 'kernal' is not one of"),
        (KNOWN + "rule = registers", "known:8: a second rule"),
        (KNOWN.replace("= 1", "= 2"), "known:1: this launchcheck reads version 1"),
        (KNOWN.encode("utf-16").decode("latin-1"), "save the file as UTF-8"),
        ("#" * (2**26 + 1), "over the limit of 64 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_before_the_program_runs(source, reason):
    Path("known").write_bytes(source.encode("latin-1"))
    assert_refused(launchcheck("run", "--suppressions", "known", "echo", "ran"), reason)


def test_a_baseline_leaves_only_new_findings_to_fail():
    launchcheck("run", "--output", "today.json", *ROOT, DEMO)
    Path("known").write_text("# Ours.\n" + KNOWN.rstrip())
    for _ in range(2):
        assert merged("today.json", *ROOT, "--write-suppressions", "known", "--reason", "Old.")[0] == 0
        written = Path("known").read_text()
        assert (written.startswith("# Ours."), written.count("[suppress]"), written.count("Old.")) == (True, 3, 2)
    assert watched("--suppressions", "known", *ROOT, DEMO)[0] == 0
    status, report = watched("--suppressions", "known", *ROOT, "sh", "-c", f"{DEMO}; {program('stress')} second_half")
    assert (status, [each["kernel"] for each in report["findings"]]) == (1, ["plain"])


def test_suppressions_hold_inside_the_program():
    Path("known").write_text("[suppress]\nrule = *\nreason = Known.")
    assert watched("--suppressions", "known", "--on-error", "abort", DEMO)[0] == 0
    variables = {"LAUNCHCHECK_SUPPRESSIONS": "known", "LAUNCHCHECK_FAIL_ON": "error", "LAUNCHCHECK_FORMAT": "json"}
    bare = execute(DEMO, env=PRELOAD | variables)
    assert (bare.returncode, json.loads(bare.stderr)["summary"]["suppressed"]) == (0, 3)
    assert launchcheck("check", "--device", "t4", "--grid", 0, "--block", 1, "--suppressions", "known").returncode == 0
