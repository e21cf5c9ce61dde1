"""module_cost.py [BUILD]: what the Python module costs its caller on the fake driver, for two sizes of each input."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(sys.argv[1] if sys.argv[1:] else "build").resolve()

PREAMBLE = """
import launchcheck, os, statistics, sys, time
from cuda_calls import *
size = int(sys.argv[1])

def kernels(count):
    start()
    return [kernel(f"k{i}", HEAD + BUMP.replace("bump", f"k{i}")) for i in range(count)]

def timed(work, use=len):
    times = []
    for _ in range(31):
        began = time.perf_counter()
        with launchcheck.watch() as findings:
            work()
        use(findings)
        times.append(time.perf_counter() - began)
    print(statistics.median(times))
"""
WRONG = "functions, small = kernels(size), zeros(512)\nwrong = lambda: [launch(each, small) for each in functions]\n"
CHILDREN = """
with launchcheck.watch():
    for _ in range(size):
        if os.fork() == 0:
            launch(kernels(1)[0], zeros(512))
            os._exit(0)
        os.wait()
"""
LOOP = """
(function,), large = kernels(1), zeros()
def loop():
    for _ in range(size): launch(function, large)
"""
REGIONS = [
    ("an empty region, after N kernels with a finding", 100, WRONG + "wrong()\ntimed(tuple)"),
    ("an empty region, after N child processes", 100, CHILDREN + "timed(tuple)"),
    ("a region with N findings", 10, WRONG + "timed(wrong)"),
    ("the same, and str(findings)", 10, WRONG + "timed(wrong, str)"),
    ("the same, and str() of each finding", 10, WRONG + "timed(wrong, lambda all: list(map(str, all)))"),
    ("a region with N good launches", 1000, LOOP + "timed(loop)"),
    ("the same, paused", 1000, LOOP + "timed(launchcheck.paused()(loop))"),
]
STARTS = [
    ("python", [sys.executable, "-c", "pass"]),
    ("python, import launchcheck", [sys.executable, "-c", "import launchcheck"]),
    ("launchcheck run python", [BUILD / "launchcheck", "run", sys.executable, "-c", "pass"]),
    ("python -m launchcheck", [sys.executable, "-m", "launchcheck", "-c", "pass"]),
    ("the same, with an option", [sys.executable, "-m", "launchcheck", "--quiet", "-c", "pass"]),
    ("python, import launchcheck.watch", [sys.executable, "-c", "from launchcheck import watch"]),
    ("python, launchcheck.enable()", [sys.executable, "-c", "import launchcheck; launchcheck.enable()"]),
]


def main(cache):
    variables = {
        "PATH": f"{BUILD}:{os.environ['PATH']}",
        "PYTHONPATH": f"{REPOSITORY}/tool:{REPOSITORY}/tests/python/samples",
        "PYTHONPYCACHEPREFIX": cache,
        "LD_LIBRARY_PATH": BUILD / "tests/files/fake/driver",
        "LAUNCHCHECK_QUIET": "1",
        "LAUNCHCHECK_FAIL_ON": "never",
    }
    for name, command in STARTS:
        times = []
        for _ in range(31):
            began = time.perf_counter()
            subprocess.run(command, env=variables, check=True)
            times.append(time.perf_counter() - began)
        print(f"{name:50} {1000 * statistics.median(times):8.2f} ms")
    for name, small, code in REGIONS:
        cells = []
        for size in (small, 10 * small):
            command = [sys.executable, "-m", "launchcheck", "-c", PREAMBLE + code, str(size)]
            cells.append(f"{1000 * float(subprocess.check_output(command, env=variables)):8.2f} ms for {size:<6}")
        print(f"{name:50}", *cells)


with tempfile.TemporaryDirectory() as folder:
    main(folder)
