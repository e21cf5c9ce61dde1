"""Lists what a toolkit's headers have that launchcheck neither handles nor knows to be harmless."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from running import REPOSITORY, configured

INCLUDE = Path(configured("CUDA_INCLUDE_DIR"))
CALLS = re.compile(
    r"Launch|Mem|Cpy|Graph|Capture|Ipc|Multicast|Endpoint|WriteValue|GreenCtx|Wait|Signal|Synchronize|Record|StreamAdd"
)
FIRST_PER_THREAD = 7000


def harmless(name):
    lines = (REPOSITORY / "tests/python/harmless.txt").read_text().splitlines()
    return any(fnmatchcase(name, word) for line in lines if not line.startswith("#") for word in line.split())


def source(*paths):
    return "".join((REPOSITORY / "lib" / path).read_text() for path in paths)


def unhandled_calls(include):
    hooks = source("intercept/hooks.def")
    rows = re.findall(r"^DRIVER\((\w+), *\w*, *(\d+), *(\w+)", hooks, re.M)
    hooked = {
        (name, max(int(since), FIRST_PER_THREAD) if flavour == "per_thread" else int(since), flavour == "per_thread")
        for name, since, flavour in rows
    }
    declared = re.findall(r"\*\s*PFN_(\w+?)_v(\d+)(_pt[sd][sz])?\)", (include / "cudaTypedefs.h").read_text())
    assert len(declared) > 500
    for name, version, per_thread in declared:
        oldest = min((since for each, since, _ in hooked if each == name), default=None)
        # The versions before the oldest that is hooked are of CUDA 5 and earlier, most of them with 32-bit pointers.
        is_missed = CALLS.search(name) and not harmless(name) if oldest is None else int(version) >= oldest
        if is_missed and (name, int(version), bool(per_thread)) not in hooked:
            yield f"{name} since {version}{per_thread}"
    for name in set(re.findall(r"CUDARTAPI (\w*cudaLaunch\w+)\(", (include / "cuda_runtime_api.h").read_text())):
        if f"RUNTIME({name}," not in hooks and not harmless(name):
            yield name


def enumerators(header, pattern):
    found = re.findall(rf"^[\s,]*({pattern})\s*=\s*(\d+)", header.read_text(), re.M)
    assert len(found) > 8
    return found


def unhandled(include):
    yield from unhandled_calls(include)
    judged = source("driver/launch_call.h", "driver/queries.cpp", "intercept/launch_hooks.cpp")
    for name, _ in enumerators(include / "cuda.h", r"CU_(?:LAUNCH|FUNC)_ATTRIBUTE_\w+"):
        if not re.search(rf"\b{name}\b", judged) and not harmless(name):
            yield name
    codes = source("errors/codes.cpp")
    for header, pattern in [("cuda.h", r"CUDA_ERROR_\w+"), ("driver_types.h", r"cudaError\w+")]:
        for name, code in enumerators(include / header, pattern):
            if not re.search(rf'\{{{code},[^}}]*?"{name}"', codes):
                yield f"{name} = {code}"
