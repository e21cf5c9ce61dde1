#!/usr/bin/env python3
"""Runs each planted bug and its mended form under launchcheck, and prints found, missed or false alarm for each.

It needs a GPU of compute capability 9.0 and nvcc, and for the cases in Python also PyTorch, Triton and CuPy.
"""

from __future__ import annotations

import argparse
import fnmatch
import json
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
MODELS = ["resnet", "resnet-graph", "llama-train", "llama-generate", "vit-compile", "flax"]
# compute-sanitizer's tools. memcheck sees a tensor's bounds only if PyTorch's pool is turned off.
SANITIZERS = {
    **{tool: ["compute-sanitizer", "--tool", tool] for tool in ["memcheck", "racecheck", "initcheck", "synccheck"]},
    "memcheck-no-pool": ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer"],
}
SANITIZER_LIMIT = 120  # Seconds.
SANITIZER_FOUND = re.compile(r"(ERROR|RACECHECK) SUMMARY: [1-9]|^========= (Invalid|Uninit|Barrier|\w+: Race)", re.M)


@dataclass
class Run:
    rules: list[str]  # Of its errors and warnings.
    result: str  # The program's own word: right, wrong, error or hang.
    seconds: float
    suspect: str = ""  # After a fault, the first.


@dataclass
class Case:
    name: str
    language: str
    bug: Run | None = None  # A healthy model has none.
    mended: Run | None = None
    sanitizers: dict[str, str] = field(default_factory=dict)  # Each tool's verdict.

    def line(self) -> str:
        assert self.mended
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
        self.programs = {"C++": [str(self.built / "bugs")], "Python": [sys.executable, "-B", str(HERE / "bugs.py")]}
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

    def build(self, language: str) -> None:
        nvcc = ["nvcc", *shlex.split(self.options.nvcc), str(HERE / "bugs.cu"), "-o", *self.programs["C++"]]
        status, output = self.execute(
            f"build {language}", nvcc if language == "C++" else [*self.programs[language], "build"], 600
        )
        if status != 0:
            sys.exit(f"The cases in {language} do not build:\n{output}")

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
        suspects = [each["suspects"][0]["kernel"] for each in answer["findings"] if "suspects" in each]
        return Run(rules, result, seconds, "".join(suspects[:1]))

    def sanitize(self, case: Case, tool: str) -> None:
        def verdict_on(form: str) -> str:
            command = [*SANITIZERS[tool], "--print-limit", "3", *self.programs[case.language], case.name, form]
            status, output = self.execute(f"{case.name}.{form}.{tool}", command, SANITIZER_LIMIT)
            return "found" if SANITIZER_FOUND.search(output) else "timed out" if status is None else "missed"

        verdict = verdict_on("bug")
        # What a tool also says of the mended form is not about the bug.
        case.sanitizers[tool] = "both forms" if verdict == "found" == verdict_on("ok") else verdict

    def try_case(self, case: Case) -> Case:
        if case.language == "models":
            case.mended = self.watch(case.name, [sys.executable, "-B", str(HERE / "models.py"), case.name], 600)
            return case
        command = [*self.programs[case.language], case.name]
        timeout = ["--hang-timeout", "3"] if hangs(case) else []
        case.bug = self.watch(f"{case.name}.bug", [*timeout, *command, "bug"], 300)
        case.mended = self.watch(f"{case.name}.ok", [*timeout, *command, "ok"], 300)
        return case


def hangs(case: Case) -> bool:
    return case.name.endswith("hang")


def all_cases() -> list[Case]:
    native = re.findall(r'^ +(?:TWIN\(|\{)"(\w+)"', (HERE / "bugs.cu").read_text(), re.M)
    python = subprocess.check_output([sys.executable, "-B", HERE / "bugs.py", "list"], text=True).split()
    return [
        Case(name, language)
        for language, names in [("C++", native), ("Python", python), ("models", MODELS)]
        for name in names
    ]


def compare_sanitizers(bench: Bench, cases: list[Case]) -> None:
    tools = {"C++": [tool for tool in SANITIZERS if "pool" not in tool], "Python": list(SANITIZERS)}
    jobs = [(case, tool) for case in sorted(cases, key=hangs) for tool in tools[case.language]]
    with ThreadPoolExecutor(bench.options.jobs) as pool:
        list(pool.map(lambda job: bench.sanitize(*job), jobs))
    print(" " * 32 + "".join(f"{tool:12}" for tool in SANITIZERS))
    for case in cases:
        print(f"{case.name:32}" + "".join(f"{case.sanitizers[tool]:12}" for tool in tools[case.language]))
    for language in dict.fromkeys(case.language for case in cases):
        verdicts = [case.sanitizers for case in cases if case.language == language]
        counts = ", ".join(f"{tool} {sum(each[tool] == 'found' for each in verdicts)}" for tool in tools[language])
        print(f"{language}: some tool found {sum('found' in each.values() for each in verdicts)}: {counts}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["C++", "Python"], help="cases such as 'triton_*', or C++, Python or models"
    )
    parser.add_argument("--tool", type=Path, default=HERE.parents[1] / "build/launchcheck")
    parser.add_argument("--options", default="", help="for launchcheck run, as in --options='--dry-run all'")
    parser.add_argument("--nvcc", default="-O3 -arch=sm_90 -g -lineinfo", help="the flags for the cases in C++")
    parser.add_argument("--sanitizer", action="store_true", help="also run compute-sanitizer's tools on each bug")
    parser.add_argument("--out", type=Path, default=HERE.parents[1] / "build/planted", help="for logs and results.json")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    bench = Bench(options)
    cases = [
        case
        for case in all_cases()
        if any(each == case.language or fnmatch.fnmatch(case.name, each) for each in options.patterns)
    ]
    if not cases:
        sys.exit("No case fits.")
    with ThreadPoolExecutor(options.jobs) as pool:
        list(
            pool.map(
                bench.build, {case.language for case in cases if case.language == "C++" or case.name.startswith("ext")}
            )
        )
        for case in pool.map(bench.try_case, [case for case in cases if not hangs(case)]):
            print(case.line(), flush=True)
    # Last and alone, since they keep the GPU busy. Each ends by itself after 20 seconds.
    for case in filter(hangs, cases):
        print(bench.try_case(case).line(), flush=True)
    if options.sanitizer:
        compare_sanitizers(bench, [case for case in cases if case.bug])

    (bench.out / "results.json").write_text(json.dumps([asdict(case) for case in cases], indent=1))
    for language in dict.fromkeys(case.language for case in cases):
        bugs = [case.bug for case in cases if case.language == language and case.bug]
        mended = [case.mended for case in cases if case.language == language and case.mended]
        found = f"found {sum(bool(run.rules) for run in bugs)} of {len(bugs)}, " if bugs else ""
        print(f"{language}: {found}false alarms in {sum(bool(run.rules) for run in mended)} of {len(mended)}")
    return int(any(case.mended and (case.mended.rules or case.mended.result != "right") for case in cases))


if __name__ == "__main__":
    sys.exit(main())
