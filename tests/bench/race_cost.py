"""race_cost.py LAUNCHCHECK [ROUNDS]: what it and compute-sanitizer's racecheck add to four programs with a race."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASES = ["matmul_no_sync", "reduce_no_sync", "scan_no_sync", "transpose_no_sync"]
SOURCE = Path(__file__).resolve().parents[1] / "planted/bugs.cu"


def seconds(command, expected):
    start = time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False).stdout
    elapsed = time.perf_counter() - start
    if expected not in output:
        sys.exit(f"{command} did not say '{expected}':\n{output}")
    return elapsed


def compare(tool, program, case, rounds):
    command = [program, case, "bug"]
    pairs = [(seconds(command, "RESULT"), seconds([tool, "run", *command], "shared-race")) for _ in range(rounds)]
    bare, watched = (statistics.median(times) for times in zip(*pairs))
    racecheck = seconds(["compute-sanitizer", "--tool", "racecheck", *command], "Race reported")
    ours, theirs = watched - bare, racecheck - bare
    print(f"{case}: {bare:.3f} s bare. We add {ours:.3f} s, racecheck {theirs:.1f} s: {ours / theirs:.4f}", flush=True)


with tempfile.TemporaryDirectory() as folder:
    bugs = f"{folder}/bugs"
    subprocess.run(["nvcc", "-O3", "-arch=sm_90", "-g", "-lineinfo", SOURCE, "-o", bugs], check=True)
    for name in CASES:
        compare(sys.argv[1], bugs, name, int(sys.argv[2]) if len(sys.argv) > 2 else 9)
