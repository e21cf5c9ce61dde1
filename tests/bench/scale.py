"""scale.py [BUILD]: how merging, suppressing and a module's first launches grow with their input,
and what the preload adds to the start of any process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(sys.argv[1] if sys.argv[1:] else "build").resolve()
FILES = BUILD / "tests/files"
FINDINGS_A_FILE = 100


def real_record(folder):
    """The header, a finding and the counts of a real process."""
    variables = {"LD_LIBRARY_PATH": FILES / "fake/driver", "LAUNCHCHECK_OUTPUT_DIR": folder, "LAUNCHCHECK_QUIET": "1"}
    subprocess.run([FILES / "programs/demo"], env={**variables, "LD_PRELOAD": BUILD / "liblaunchcheck.so"}, check=True)
    (path,) = folder.glob("*.jsonl")
    header, *lines = map(json.loads, path.read_text().splitlines())
    finding = next(line["finding"] for line in lines if "finding" in line)
    return header, finding, path.with_suffix(".counts").read_bytes()


def write_job(folder, files, kind, distinct, sample):
    header, finding, counts = sample
    folder.mkdir()
    for rank in range(files):
        findings = [
            {**finding, "kernel": f"kernel_{rank * distinct}_{i}(float*)", "rank": rank, "ranks": [rank]}
            for i in range(FINDINGS_A_FILE)
        ]
        stem = folder / f"launchcheck-{rank}"
        if kind == "reports":
            stem.with_suffix(".json").write_text(json.dumps({"schema_version": 1, "findings": findings}))
            continue
        lines = [{**header, "rank": rank, "run": str(rank)}]
        lines += [{"slot": slot, "finding": each} for slot, each in enumerate(findings)]
        stem.with_suffix(".jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        stem.with_suffix(".counts").write_bytes(counts)


def timed(command, environment):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, environment), 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss // 1000


def merge(kind, distinct, sample):
    results = []
    for files in (200, 2000):
        with tempfile.TemporaryDirectory() as scratch:
            job = Path(scratch, "job")
            write_job(job, files, kind, distinct, sample)
            command = [BUILD / "launchcheck", "report", job, "--fail-on", "never", "--output", "json:/dev/null"]
            results.append(sorted(timed(command, {}) for _ in range(3))[1])
    (small, small_memory), (large, large_memory) = results
    print(
        f"{kind}, {'all distinct' if distinct else '100 distinct'}: 200 files {small:.2f} s and {small_memory} MB,",
        f"2,000 files {large:.1f} s and {large_memory} MB, {large / small:.1f} times",
        flush=True,
    )


def growth(label, sizes, command_for, environment):
    small, large = (min(timed(command_for(size), environment)[0] for _ in range(3)) for size in sizes)
    print(
        f"{label}: {sizes[0]:,} take {small:.2f} s, and {sizes[1]:,} take {large:.2f} s, {large / small:.1f} times",
        flush=True,
    )


def suppressing(sample, folder):
    def command_for(count):
        report, known = folder / f"{count}.json", folder / f"{count}.known"
        command = [BUILD / "launchcheck", "report", report, "--output", "json:/dev/null"]
        if not report.exists():
            findings = [{**sample[1], "kernel": f"kernel_{i}(float*)"} for i in range(count)]
            report.write_text(json.dumps({"schema_version": 1, "findings": findings}))
            subprocess.run([*command, "--write-suppressions", known], check=True, capture_output=True)
        return [*command, "--suppressions", known]

    growth("findings, each with its suppression", (1000, 5000), command_for, {})


def first_launches():
    def command_for(count):
        return [BUILD / "launchcheck", "run", "--quiet", FILES / "programs/stress", "many_kernels", str(count)]

    growth("kernels of one module", (3000, 30000), command_for, {"LD_LIBRARY_PATH": FILES / "fake/driver"})


def start_up():
    preloaded = {"LD_PRELOAD": str(BUILD / "liblaunchcheck.so")}
    pairs = [[timed(["/bin/true"], environment)[0] * 1000 for environment in ({}, preloaded)] for _ in range(1000)]
    bare = statistics.median(pair[0] for pair in pairs)
    added = statistics.median(pair[1] - pair[0] for pair in pairs)
    print(f"/bin/true: {bare:.2f} ms bare, {added:+.2f} ms under the preload, {1 + added / bare:.2f} times", flush=True)


start_up()
first_launches()
with tempfile.TemporaryDirectory() as sample_folder:
    record = real_record(Path(sample_folder))
for each_kind in ("records", "reports"):
    for all_distinct in (False, True):
        merge(each_kind, all_distinct, record)
# Last, since a child starts with the peak memory of this process.
with tempfile.TemporaryDirectory() as scratch_folder:
    suppressing(record, Path(scratch_folder))
