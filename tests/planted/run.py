#!/usr/bin/env python3
"""Runs each planted bug and its mended form under launchcheck, and prints found, missed or false alarm for each.

It needs a GPU of compute capability 9.0 and nvcc, and for the cases in Python also PyTorch, Triton and CuPy. A case
that lacks another package is skipped.
"""

from __future__ import annotations

import argparse
import fcntl
import fnmatch
import json
import linecache
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
SERVING = HERE / "serving"
PYTHON = [sys.executable, "-B"]
BUILDS = ["mine", "bugs", "hopper", "extension.so"]
MODELS = ["resnet", "resnet-graph", "llama-train", "llama-generate", "vit-compile", "flax"]
# The tools of compute-sanitizer 2026.4, with the options that make them find the most. memcheck sees a tensor's bounds
# only if PyTorch's pool is turned off.
MEMCHECK = ["compute-sanitizer", "--padding", "512", "--check-tensor-ops", "yes"]
SANITIZERS = {
    "memcheck": MEMCHECK,
    "memcheck-no-pool": ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", *MEMCHECK],
    "initcheck": ["compute-sanitizer", "--tool", "initcheck", "--initcheck-address-space", "all"],
    "synccheck": ["compute-sanitizer", "--tool", "synccheck"],
    "racecheck": ["compute-sanitizer", "--tool", "racecheck", "--racecheck-deadlock-timeout", "3000"],
}
SANITIZER_LIMIT = 120  # Seconds.
SANITIZER_FOUND = re.compile(r"(ERROR|RACECHECK) SUMMARY: [1-9]|^========= (Invalid|Uninit|Barrier|\w+: Race)", re.M)


@dataclass
class Run:
    rules: list[str]  # Of its errors and warnings.
    result: str  # The program's own word: right, wrong, error or hang. Or else skipped.
    seconds: float
    suspect: str = ""  # After a fault, the first.
    first_line: str = ""  # The text of the first Python line that the fault shows.


@dataclass
class Case:
    name: str
    group: str
    program: Path  # A script, or a name in BUILDS.
    needs: str = ""  # Another name in BUILDS.
    bug: Run | None = None  # A healthy model has none.
    mended: Run | None = None
    sanitizers: dict[str, str] = field(default_factory=dict)  # Each tool's verdict.

    def line(self) -> str:
        assert self.mended
        if self.mended.result == "skipped":
            return f"{self.name:32}skipped, since a package is missing"
        found = "" if not self.bug else "found " + ",".join(self.bug.rules) if self.bug.rules else "missed"
        alarm = "FALSE ALARM " + ",".join(self.mended.rules) if self.mended.rules else "quiet"
        if self.mended.result != "right":
            alarm += f", but its result is {self.mended.result}"
        result = f"{self.bug.result}, {self.bug.seconds:.1f} s" if self.bug else ""
        return f"{self.name:32}{found:50}{result:16}{alarm}"


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.out: Path = options.out.resolve()
        self.built = self.out / "built"
        self.built.mkdir(parents=True, exist_ok=True)
        # Without TORCH_CUDA_ARCH_LIST the extension is built as by default, with PTX.
        self.environment = {name: value for name, value in os.environ.items() if name != "TORCH_CUDA_ARCH_LIST"}
        self.environment.update(BUILD=str(self.built), TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1")

    def execute(self, label: str, command: list[str], limit: float) -> tuple[int | None, str]:
        """The exit status and the output. Past the limit there is no status, and the command's processes are ended."""
        log = self.out / f"{label}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, cwd=self.out, env=self.environment, start_new_session=True
            )
            try:
                return process.wait(limit), log.read_text(errors="replace")
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGTERM)
                process.wait()
                return None, log.read_text(errors="replace")

    def build(self, name: str) -> None:
        """Builds it once, also if several processes share the folder."""
        for_hopper = ["nvcc", "-std=c++17", "-O2", "-gencode=arch=compute_90a,code=sm_90a", "-o", self.built / name]
        command = {
            "mine": [*PYTHON, HERE / "bugs.py", "build"],
            "bugs": ["nvcc", *shlex.split(self.options.nvcc), HERE / "bugs.cu", "-o", self.built / name],
            "hopper": [*for_hopper, "-g", "-lineinfo", SERVING / "hopper.cu", "-lcuda"],
            "extension.so": [*for_hopper, "-shared", "-Xcompiler=-fPIC", "-cudart=shared", SERVING / "extension.cu"],
        }[name]
        with (self.built / f"{name}.done").open("a+") as mark:
            fcntl.flock(mark, fcntl.LOCK_EX)
            if mark.seek(0, os.SEEK_END) == 0:
                status, output = self.execute(f"build {name}", list(map(str, command)), 600)
                if status != 0:
                    sys.exit(f"{name} does not build:\n{output}")
                mark.write("done")

    def command_of(self, case: Case) -> list[str]:
        for name in {case.program.name, case.needs} & set(BUILDS):
            self.build(name)
        return [*(PYTHON if case.program.suffix == ".py" else []), str(self.built / case.program), case.name]

    def watch(self, label: str, command: list[str], limit: float) -> Run:
        report = self.out / f"{label}.json"
        run = [str(self.options.tool.resolve()), "run", "--output", str(report), *shlex.split(self.options.options)]
        began = time.monotonic()
        status, output = self.execute(label, [*run, *command], limit)
        seconds = time.monotonic() - began
        answer = json.loads(report.read_text())
        said = re.search(r"RESULT (\w+)", output)
        ended_well = answer["summary"].get("exit_status") == 0
        rules = sorted({each["rule"] for each in answer["findings"] if each["severity"] != "note"})
        hung = status is None or "kernel-hang" in rules
        result = "hang" if hung else said[1] if said else "right" if ended_well else "error"
        if "ModuleNotFoundError" in output:
            result = "skipped"
        faults = [each for each in answer["findings"] if "suspects" in each]
        if not faults:
            return Run(rules, result, seconds)
        place = faults[0].get("python")
        first_line = linecache.getline(str(HERE.parents[1] / place["file"]), place["line"]) if place else ""
        return Run(rules, result, seconds, faults[0]["suspects"][0]["kernel"], first_line)

    def sanitize(self, case: Case, tool: str) -> None:
        def verdict_on(form: str) -> str:
            command = [*SANITIZERS[tool], "--print-limit", "3", *self.command_of(case), form]
            status, output = self.execute(f"{case.name}.{form}.{tool}", command, SANITIZER_LIMIT)
            return "found" if SANITIZER_FOUND.search(output) else "timed out" if status is None else "missed"

        verdict = verdict_on("bug")
        # What a tool also says of the mended form is not about the bug.
        case.sanitizers[tool] = "both forms" if verdict == "found" == verdict_on("ok") else verdict

    def try_case(self, case: Case) -> Case:
        command = self.command_of(case)
        timeout = ["--hang-timeout", "3"] if hangs(case) else []
        limit = 300 if case.program.suffix == ".py" else 60
        if case.group != "models":
            case.bug = self.watch(f"{case.name}.bug", [*timeout, *command, "bug"], limit)
        case.mended = self.watch(f"{case.name}.ok", [*timeout, *command, "ok"], limit)
        return case


def hangs(case: Case) -> bool:
    return case.name.endswith("hang")


def all_cases() -> list[Case]:
    def named_in(source: Path) -> list[str]:
        pattern = r"^@case\ndef (\w+)" if source.suffix == ".py" else r'^ +(?:PAIR\(|.*\{)"(\w+)",'
        return re.findall(pattern, source.read_text(), re.M)

    cases = [Case(name, "models", HERE / "models.py") for name in MODELS]
    for script in sorted(SERVING.glob("*.py")):
        for name in named_in(script):
            group = "models" if name.startswith("healthy_") else "serving"
            cases.append(Case(name, group, script, "extension.so" if name.startswith("extension_") else ""))
    cases += [Case(name, "serving", Path("hopper")) for name in named_in(SERVING / "hopper.cu")]
    cases += [Case(name, "C++", Path("bugs")) for name in named_in(HERE / "bugs.cu")]
    for name in named_in(HERE / "bugs.py"):
        cases.append(Case(name, "Python", HERE / "bugs.py", "mine" if name.startswith("ext_") else ""))
    # An extension takes a minute to build.
    return sorted(cases, key=lambda case: case.needs == "mine")


def compare_sanitizers(bench: Bench, cases: list[Case]) -> None:
    tools = {case.group: [tool for tool in SANITIZERS if "pool" not in tool or case.group != "C++"] for case in cases}
    jobs = [(case, tool) for case in sorted(cases, key=hangs) for tool in tools[case.group]]
    with ThreadPoolExecutor(bench.options.jobs) as pool:
        list(pool.map(lambda job: bench.sanitize(*job), jobs))
    print(" " * 32 + "".join(f"{tool:18}" for tool in SANITIZERS))
    for case in cases:
        print(f"{case.name:32}" + "".join(f"{case.sanitizers.get(tool, ''):18}" for tool in SANITIZERS))
    for group in dict.fromkeys(case.group for case in cases):
        verdicts = [case.sanitizers for case in cases if case.group == group]
        counts = ", ".join(f"{tool} {sum(each[tool] == 'found' for each in verdicts)}" for tool in tools[group])
        print(f"{group}: some tool found {sum('found' in each.values() for each in verdicts)}: {counts}")


def parse_options(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        default=["C++", "Python"],
        help="cases such as 'triton_*', or C++, Python, serving, models",
    )
    parser.add_argument("--tool", type=Path, default=HERE.parents[1] / "build/launchcheck")
    parser.add_argument("--options", default="", help="for launchcheck run, as in --options='--dry-run all'")
    parser.add_argument("--nvcc", default="-O3 -arch=sm_90 -g -lineinfo", help="the flags for the cases in C++")
    parser.add_argument("--sanitizer", action="store_true", help="also run compute-sanitizer's tools on each bug")
    parser.add_argument("--out", type=Path, default=HERE.parents[1] / "build/planted", help="for logs and results.json")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    return parser.parse_args(words)


def main() -> int:
    options = parse_options(sys.argv[1:])
    bench = Bench(options)
    cases = [
        case
        for case in all_cases()
        if any(each == case.group or fnmatch.fnmatch(case.name, each) for each in options.patterns)
    ]
    if not cases:
        sys.exit("No case fits.")
    for mark in bench.built.glob("*.done"):
        mark.unlink()
    with ThreadPoolExecutor(options.jobs) as pool:
        for case in pool.map(bench.try_case, [case for case in cases if not hangs(case)]):
            print(case.line(), flush=True)
    # Last and alone, since they keep the GPU busy. Each ends by itself after 20 seconds.
    for case in filter(hangs, cases):
        print(bench.try_case(case).line(), flush=True)
    if options.sanitizer:
        compare_sanitizers(bench, [case for case in cases if case.bug])

    (bench.out / "results.json").write_text(json.dumps([asdict(case) for case in cases], indent=1, default=str))
    cases = [case for case in cases if case.mended and case.mended.result != "skipped"]
    for group in dict.fromkeys(case.group for case in cases):
        bugs = [case.bug for case in cases if case.group == group and case.bug]
        mended = [case.mended for case in cases if case.group == group and case.mended]
        found = f"found {sum(bool(run.rules) for run in bugs)} of {len(bugs)}, " if bugs else ""
        print(f"{group}: {found}false alarms in {sum(bool(run.rules) for run in mended)} of {len(mended)}")
    return int(any(case.mended and (case.mended.rules or case.mended.result != "right") for case in cases))


if __name__ == "__main__":
    sys.exit(main())
