"""Many processes, saved results, and what `run` passes on."""

import gzip
import json
import os
import shutil
import struct
import sys
from pathlib import Path

import pytest
from running import (
    DEMO,
    DEMO_RULES,
    PRELOAD,
    REPOSITORY,
    SAMPLES,
    TOOL,
    assert_refused,
    execute,
    launchcheck,
    merged,
    program,
    rules,
    watched,
)

KEPT = ["run", "--quiet", "--output-dir", "job"]
STORED = REPOSITORY / "tests/python/stored"


def test_one_mistake_on_many_ranks_is_one_finding():
    for rank in range(64):
        result = launchcheck(*KEPT, DEMO, env={"SLURM_JOB_ID": 1, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank})
        assert (result.returncode, result.stderr) == (0, "")
    status, report = merged("job", "--expect-ranks", 64)
    assert (status, rules(report), "unmet" in report["summary"]) == (1, DEMO_RULES, False)
    first = report["findings"][0]
    assert (first["count"], first["ranks"], first["rank"]) == (64, list(range(64)), 0)
    assert (first["host"], first["pid"] > 1) == (os.uname().nodename, True)
    assert "in 64 ranks (0-63), such as rank 0" in launchcheck("report", "job").stdout


@pytest.mark.parametrize("step", [{}, {"SLURM_STEP_ID": 4294967290}])
def test_a_batch_script_or_the_shell_of_salloc_is_no_rank_that_others_depend_on(step):
    assert launchcheck(*KEPT, DEMO, env={"SLURM_JOB_ID": 7, "SLURM_PROCID": 0} | step).returncode == 1


@pytest.mark.parametrize(("nodes", "per_node"), [(1, 2), (2, 1), (3, 2)])
def test_lightnings_ranks_are_counted_across_its_machines(nodes, per_node):
    count = nodes * per_node
    for rank in reversed(range(count)):
        variables = {"NODE_RANK": rank // per_node, "LOCAL_RANK": rank % per_node}
        launchcheck(*KEPT, DEMO if rank == count - 1 else program("other_devices"), env=variables)
    summary, finding = (report := merged("job", "--expect-ranks", count)[1])["summary"], report["findings"][0]
    assert (summary["ranks"], finding["ranks"], "unmet" in summary) == ([*range(count)], [count - 1], False)


def test_lightnings_first_process_may_call_cuda_before_it_has_a_rank():
    code = f"""
import os, kernels
kernels.work()
os.environ.update(NODE_RANK="0", LOCAL_RANK="0")
os.system("LOCAL_RANK=1 {program("other_devices")}")
"""
    assert watched("--expect-ranks", 2, sys.executable, "-c", code, env={"PYTHONPATH": SAMPLES})[0] == 0


@pytest.mark.skipif(not shutil.which("mpirun"), reason="there is no mpirun")
def test_under_mpirun_a_missing_rank_fails_and_an_earlier_job_is_left_out():
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "plm_rsh_agent", "false", "-n"]
    assert execute(*mpirun, 8, TOOL, *KEPT, DEMO).returncode == 0
    status, report = merged("job", "--expect-ranks", 8)
    assert (status, [each["count"] for each in report["findings"]]) == (1, [8, 8, 8])

    assert execute(*mpirun, 6, TOOL, *KEPT, program("other_devices")).returncode == 0
    status, report = merged("job", "--expect-ranks", 6, "--require-launches")
    assert (status, report["findings"], report["summary"]["jobs_left_out"]) == (0, [], 1)
    assert [each.partition(" in ")[0] for each in report["summary"]["blind_spots"]] == ["an earlier job"]
    status, report = merged("job", "--expect-ranks", 8)
    assert (status, report["summary"]["unmet"]) == (1, ["--expect-ranks 8: ranks 6-7 left no record"])
    assert rules(merged("job", "--all-jobs")[1]) == DEMO_RULES

    # The other way round, one `run` holds every rank.
    launchcheck("run", "--output", "whole.json", "--expect-ranks", 5, *mpirun, 4, DEMO)
    report = merged("whole.json")[1]
    assert report["findings"][0]["ranks"] == [0, 1, 2, 3]
    assert report["summary"]["unmet"] == ["--expect-ranks 5: rank 4 left no record"]


def test_with_no_launcher_each_run_is_a_job_unless_they_are_named():
    assert launchcheck(*KEPT, DEMO).returncode == 1
    launchcheck(*KEPT, program("other_devices"))
    assert merged("job")[0] == 0
    for name in (DEMO, program("other_devices")):
        launchcheck(*KEPT, name, env={"LAUNCHCHECK_JOB": "nightly"})
    assert [each["count"] for each in merged("job")[1]["findings"]] == [1, 1, 1]


def test_a_bare_preload_keeps_records_too():
    for rank in (0, 1):
        variables = {"LAUNCHCHECK_OUTPUT_DIR": "job", "LAUNCHCHECK_QUIET": 1, "PMI_RANK": rank}
        assert execute(DEMO, env=PRELOAD | variables).stderr == ""
    assert merged("job", "--expect-ranks", 2)[1]["findings"][0]["ranks"] == [0, 1]


def test_reports_named_by_rank_merge_and_their_merge_is_not_read_again():
    Path("out").mkdir()
    for rank in (0, 1):
        launchcheck("run", "--output", "out/%h.%p.%q{SLURM_PROCID}.json", DEMO, env={"SLURM_PROCID": rank})
    for _ in range(2):
        launchcheck("report", "out", "--expect-ranks", 2, "--output", "out/all.json")
    summary = json.loads(Path("out/all.json").read_text())["summary"]
    assert (summary["launches"], summary["errors"], summary["ranks"]) == (8, 3, [0, 1])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "it is empty"),
        ('{"schema_version": 1, "findings": [', "not a whole JSON report"),
        ('{"schema_version": 2, "findings": []}', "its schema_version is 2"),
        ('{"schema_version": 1, "findings": [], "summary": {"launches": -1}}', "where a count belongs"),
        ("[" * 100000, "nested over 16 deep"),
        ('{"devices": []}', "no report of launchcheck's"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_and_does_not_cost_the_others(content, reason):
    Path("bad.json").write_text(content)
    assert_refused(launchcheck("report", "bad.json"), reason)
    launchcheck("run", "--output", "good.json", DEMO)
    status, report = merged("bad.json", "good.json")
    assert (status, rules(report), "bad.json" in report["summary"]["blind_spots"][0]) == (2, DEMO_RULES, True)


def test_nothing_to_report_is_not_green():
    Path("empty").mkdir()
    assert_refused(launchcheck("report", "empty"), "no records and no reports")
    assert_refused(launchcheck("report", "missing"), "No such file")


def test_a_stored_report_of_version_1_opens_whole():
    stored = json.loads((STORED / "report-1.json").read_text())
    status, report = merged(STORED / "report-1.json")
    assert (status, report["findings"]) == (1, stored["findings"])
    assert stored["summary"].items() <= report["summary"].items()


def stored_counts(version):
    if version > 1:
        return gzip.decompress((STORED / "record-2.counts.gz").read_bytes())
    counts = bytearray(57408)
    for offset, value in {8: 3, 256 + 64: 10, 16640: 2, 24640: 7}.items():
        struct.pack_into("<Q", counts, offset, value)
    return counts


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_record_opens_whole(version):
    Path("launchcheck-1.counts").write_bytes(stored_counts(version))
    shutil.copy(STORED / f"record-{version}.jsonl", "launchcheck-1.jsonl")
    report = merged(".")[1]
    summary = report["summary"]
    assert (summary["launches"], summary["refused"], summary["ranks"], summary["exit_status"]) == (10, 3, [5], 0)
    assert (report["findings"][0]["count"], report["stats"][0]["launches"]) == (3, 7)
    assert summary["blind_spots"] == ["a door was shut"]
    if version > 2:
        assert [(each["kernel"], each["checked"]) for each in report["coverage"]] == [("multiply", "partly")]
        assert summary["providers"] == ["cuBLAS"]


def test_run_passes_on_stdin_the_terminal_and_an_existing_preload():
    assert launchcheck("run", "cat", input="given").stdout == "given"
    in_terminal = execute(
        "script", "-qec", f"{TOOL} run sh -c 'test -t 0 && test -t 1 && echo yes >/dev/tty'", os.devnull
    )
    assert in_terminal.stdout.startswith("yes")
    wrapper = program("libwrapper.so")
    assert launchcheck("run", "printenv", "LD_PRELOAD", env={"LD_PRELOAD": wrapper}).stdout.endswith(f":{wrapper}\n")
    assert rules(watched(DEMO, env={"LD_PRELOAD": wrapper})[1]) == DEMO_RULES
