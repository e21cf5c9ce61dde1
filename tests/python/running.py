"""Runs the command and the test programs of a build folder."""

import functools
import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LAUNCHCHECK_TEST_BUILD", REPOSITORY / "build"))
FILES = BUILD / "tests/files"
TOOL = BUILD / "launchcheck"
PRELOAD = {"LD_PRELOAD": BUILD / "liblaunchcheck.so"}
FAKE_DRIVER = {"LD_LIBRARY_PATH": ":".join(str(FILES / "fake" / each) for each in ("driver", "runtime", "cupti"))}
ON_GPU = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
SAMPLES = REPOSITORY / "tests/python/samples"
FROM_SOURCE = {"PYTHONPATH": f"{REPOSITORY}/tool:{SAMPLES}", "PATH": f"{BUILD}:{os.environ['PATH']}"}
PLUGIN = ["-p", "pytest_launchcheck.plugin", "-p", "no:cacheprovider", "-c", os.devnull]


def configured(name):
    """A variable of the build's CMake cache."""
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def program(name):
    return FILES / "programs" / name


DEMO = program("demo")
DEMO_RULES = ["block-threads", "grid-dimension", "shared-opt-in"]


def execute(*words, env=(), **options):
    """On the fake driver, and free of the variables of whatever runs the tests."""
    own = ("LAUNCHCHECK_", "PYTEST_", "SLURM_", "OMPI_", "PMI", "RANK")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    variables = {name: str(value) for name, value in {**inherited, **FAKE_DRIVER, **dict(env)}.items()}
    options.setdefault("timeout", 300)
    return subprocess.run(
        [str(word) for word in words], env=variables, capture_output=True, text=True, errors="replace", **options
    )


def succeed(*words, **options):
    result = execute(*words, **options)
    if result.returncode != 0:
        raise AssertionError((result.stdout + result.stderr)[-4000:])
    return result.stdout


def built_app(folder, source, *flags, on_gpu=False, has_lines=True):
    """Saves the source as app.cu, compiles it with those flags, and links it to the fake runtime or to NVIDIA's."""
    (folder / "app.cu").write_text(source)
    nvcc = Path(configured("NVCC"))
    succeed(nvcc, "-c", "-std=c++17", "-g", *["-lineinfo"] * has_lines, *flags, cwd=folder)
    runtime = [FILES / "fake/runtime/libcudart.so.13"]
    if on_gpu:
        libraries = next(nvcc.parents[1].glob("lib*/libcudart.so")).parent
        runtime = [f"-L{libraries}", f"-Wl,-rpath={libraries}", "-lcudart"]
    succeed("g++", "app.o", *runtime, FILES / "fake/driver/libcuda.so.1", "-o", "app", cwd=folder)
    return folder / "app"


def script(code, name="program.py"):
    """Saves a program that may use all of samples/cuda_calls.py, and gives its command."""
    start = f"import os, sys\nsys.path.append({str(SAMPLES)!r})\nfrom cuda_calls import *\n"
    Path(name).write_text(start + textwrap.dedent(code))
    return [sys.executable, "-B", "-S", name]


def script_with_data(code, build="with_data.ptx"):
    """The same, with run(NAME, ARGUMENTS) for a kernel of with_data.cu. A list among them becomes a buffer."""
    start = f"""
        start()
        module = made(cuda.cuModuleLoad, {bytes(FILES / "images" / build)!r})

        def run(name, *arguments, block=32, **options):
            given = [filled(each) if isinstance(each, list) else each for each in arguments]
            return launch(made(cuda.cuModuleGetFunction, module, name.encode()), *given, block=block, **options)

        def ids_with(count, place, value):
            return [value if i == place else i % 64 for i in range(count)]
        """
    return script(textwrap.dedent(start) + textwrap.dedent(code))


def launchcheck(*words, **options):
    return execute(TOOL, *words, **options)


def watched(*words, **options):
    """The exit status and the report of `run`."""
    result = launchcheck("run", "--format", "json", *words, **options)
    return result.returncode, json.loads(result.stderr)


def merged(*words, **options):
    """The exit status and the report of `report`."""
    result = launchcheck("report", "--format", "json", *words, **options)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def rules(report):
    return [finding["rule"] for finding in report["findings"]]


def verdicts(report):
    return [f"{finding['severity']}[{finding['rule']}]" for finding in report["findings"]]


def blind_spots(report):
    return report["summary"].get("blind_spots", [])


def marked_line(path, mark):
    """The number of the line that has the word "@mark"."""
    lines = path.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"@{mark}" in line.split())


def assert_refused(result, reason, status=2):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1), result.stderr
    assert reason in result.stderr


def run_suite(*words, env=()):
    """Runs pytest with the plugin from the source tree. Gives the result, and each test's outcome with its text."""
    result = execute(sys.executable, "-m", "pytest", *PLUGIN, "--junitxml=r.xml", *words, env=FROM_SOURCE | dict(env))
    outcomes = {}
    for case in ElementTree.parse("r.xml").iter("testcase"):
        kind = case[0].tag.replace("failure", "failed") if len(case) else "passed"
        outcomes[case.get("name")] = (kind, "".join(case.itertext()))
    return result, outcomes


@functools.cache
def has_sm_90():
    return has_gpu() and "(sm_90)" in launchcheck("check", "--device", 0, "--grid", 0, "--block", 1, env=ON_GPU).stdout


@functools.cache
def has_gpu():
    return subprocess.run([DEMO], capture_output=True).returncode == 0
