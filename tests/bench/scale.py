"""scale.py [BUILD]: how merging, suppressing and a module's first launches grow with their input,
what the preload adds to the start of any process, and each command's CPU time for two sizes of input."""

import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(sys.argv[1] if sys.argv[1:] else "build").resolve()
FILES = BUILD / "tests/files"
FINDINGS_A_FILE = 100
SAMPLES = Path(__file__).resolve().parents[1] / "python/samples"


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


def cpu_seconds(words, status):
    """Of the command and its children, on the fake driver."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    variables = {"LD_LIBRARY_PATH": FILES / "fake/driver", "PYTHONPATH": SAMPLES}
    result = subprocess.run([BUILD / "launchcheck", *map(str, words)], env=variables, capture_output=True)
    assert result.returncode == status, result.stderr[-2000:]
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cpu_growth(label, size, words_for, status=0):
    """The label has {} for the size."""
    small, large = (
        min(cpu_seconds(words, status) for _ in range(3)) * 1000 for words in map(words_for, (size, 10 * size))
    )
    sizes = label.format(f"{size:,} and {10 * size:,}")
    print(f"{sizes}: {small:,.0f} and {large:,.0f} ms of CPU, {large / small:.1f} times", flush=True)


def ptx_module(kernels, steps):
    """Each step of a kernel is a branch around an update of the thread's element in another row."""
    body = "".join(
        f"setp.ge.u32 %p{i}, %t, %n; @%p{i} bra skip{i}; add.u32 %i{i}, %t, {32 * i};\n"
        f"mad.wide.u32 %a{i}, %i{i}, 4, %x;\n"
        f"ld.global.u32 %v{i}, [%a{i}]; add.u32 %w{i}, %v{i}, 1; st.global.u32 [%a{i}], %w{i};\nskip{i}:\n"
        for i in range(steps)
    )
    return ".version 8.0\n.target sm_90\n.address_size 64\n" + "".join(
        f".visible .entry rows_{number}(.param .u64 x, .param .u32 n) {{\n"
        f".reg .pred %p<{steps}>; .reg .b32 %t, %n, %i<{steps}>, %v<{steps}>, %w<{steps}>; .reg .b64 %x, %a<{steps}>;\n"
        f"ld.param.u64 %x, [x]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;\n{body}ret;\n}}\n"
        for number in range(kernels)
    )


def commands(sample, folder):
    names = (folder / str(number) for number in itertools.count())

    def file_of(text):
        path = next(names)
        path.write_text(text)
        return path

    def running(code, ptx, *options):
        start = f"from cuda_calls import *\nstart()\nmodule = made(cuda.cuModuleLoad, {bytes(file_of(ptx))!r})\n"
        start += "def rows(i=0): return made(cuda.cuModuleGetFunction, module, b'rows_%d' % i)\nn = ctypes.c_int(32)\n"
        return ["run", *options, sys.executable, "-BS", file_of(start + code)]

    def run_kernels(count):
        return running(f"x = zeros()\nfor i in range({count}): launch(rows(i), x, n, block=32)", ptx_module(count, 8))

    def run_buffers(count):
        code = f"f = rows()\nfor x in [zeros() for _ in range({count})]: launch(f, x, n, block=32)"
        return running(code, ptx_module(1, 8))

    def run_mistakes(count):
        return running(f"for i in range({count}): launch(rows(i), zeros(1000), n, block=32)", ptx_module(count, 8))

    def check(kernels, steps):
        launch = ["--device", "h100-sxm", "--grid", 1, "--block", 32, "--args", f"buffer:{128 * steps},32"]
        return ["check", *launch, "--binary", file_of(ptx_module(kernels, steps)), "--kernel", "rows_0"]

    def check_saved(steps):
        saved = next(names)
        code = f"launch(rows(), zeros({128 * steps - 4}), n, block=32)"
        cpu_seconds(running(code, ptx_module(1, steps), "--save-launches", saved), 1)
        return ["check", "--launch", *saved.iterdir()]

    def report(count, kind):
        source = str(file_of("kernel<<<grid, block>>>(x);\n" * count))
        findings = [
            {**sample[1], "kernel": f"kernel_{i}(float*)", "location": {"file": source, "line": i + 1}}
            for i in range(count)
        ]
        return ["report", "--format", kind, file_of(json.dumps({"schema_version": 1, "findings": findings}))]

    def inspect_folder(count):
        files = next(names)
        files.mkdir()
        for number in range(count):
            (files / f"{number}.fatbin").write_bytes((FILES / "images/steps.fatbin").read_bytes())
        return ["inspect", files]

    def device(count):
        words = [BUILD / "launchcheck", "device", "h100-sxm", "--format", "json"]
        profile = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
        devices = [{**profile["devices"][0], "index": index} for index in range(count)]
        return ["device", file_of(json.dumps({**profile, "devices": devices}))]

    cpu_growth("run, {} kernels that are followed", 300, run_kernels)
    cpu_growth("run, {} live buffers with a launch each", 3000, run_buffers)
    cpu_growth("run, {} kernels that overrun", 100, run_mistakes, 1)
    cpu_growth("check, a kernel of {} branches", 300, lambda size: check(1, size))
    cpu_growth("check, one of {} kernels", 500, lambda size: check(size, 8))
    cpu_growth("check --launch, a kernel of {} branches", 300, check_saved, 1)
    for kind in "text", "json", "sarif", "junit", "github", "html":
        cpu_growth(f"report, {{}} findings as {kind}", 1000, lambda size, kind=kind: report(size, kind), 1)
    cpu_growth("inspect, {} kernels", 500, lambda size: ["inspect", file_of(ptx_module(size, 8))])
    cpu_growth("inspect, {} files", 200, inspect_folder)
    cpu_growth("device, a profile of {} GPUs", 8, device)
    print(f"explain 700: {min(cpu_seconds(['explain', 700], 0) for _ in range(3)) * 1000:.1f} ms of CPU", flush=True)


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
    commands(record, Path(scratch_folder))
