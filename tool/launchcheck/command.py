"""The launchcheck command: finding it, and running under it.

A script that starts again under the command imports this file twice. So it imports little, and the rest on demand.
"""

from __future__ import annotations

import os
import sys
from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn, Sequence

# `launchcheck run` sets these to the folder in which each process keeps its record, and to its own record.
RECORDS = "LAUNCHCHECK_INTERNAL_RECORDS"
RUN = "LAUNCHCHECK_INTERNAL_RUN"


class Error(RuntimeError):
    """launchcheck cannot do what it was asked to. A finding is never an exception."""


def is_under_run() -> bool:
    return RECORDS in os.environ and RUN in os.environ


@lru_cache(maxsize=None)
def executable() -> str:
    """The command that was installed with this module, even if its environment is not activated."""
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    # pip uses PREFIX/lib/python3.N/site-packages and PREFIX/bin, but with --target FOLDER and FOLDER/bin.
    prefix = f"{packages}/../../.." if packages.endswith("-packages") else packages
    for folder in (f"{prefix}/bin", f"{sys.prefix}/bin", *os.get_exec_path()):
        path = os.path.abspath(os.path.join(folder, "launchcheck"))
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    raise Error("the launchcheck command was not found, neither beside this module nor in PATH")


def python_arguments() -> list[str]:
    """What this Python was started with, without its own name."""
    if sys.version_info >= (3, 10):
        return sys.orig_argv[1:]
    with open("/proc/self/cmdline", "rb") as file:
        return [os.fsdecode(word) for word in file.read().split(b"\0")[1:-1]]


def become_watched_python(options: Sequence[str], arguments: Sequence[str]) -> NoReturn:
    """A library can be preloaded only at the start of a process, so `launchcheck run python` replaces this one."""
    for stream in (sys.stdout, sys.stderr):
        if stream is not None:
            stream.flush()
    os.execv(executable(), [executable(), "run", *options, "--", sys.executable, *arguments])


def _options_of_run() -> dict[str, bool]:
    """Whether each takes a value."""
    from .reports import output_of

    rows = (line.split("\t") for line in output_of(["--internal-manual", "options"]).splitlines())
    return {name: bool(value) for command, name, value in rows if command == "run"}


def split_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options of `run` with which the words begin, and the rest."""
    end = 0
    takes_value: dict[str, bool] = {}
    while end < len(words) and words[end].startswith("--"):
        if words[end] == "--":
            return list(words[:end]), list(words[end + 1 :])
        takes_value = takes_value or _options_of_run()
        name, has_value, _ = words[end].partition("=")
        if name not in takes_value:
            raise Error(f"{name} is no option of run (see: launchcheck run --help)")
        end += 2 if takes_value[name] and not has_value else 1
        if end > len(words):
            raise Error(f"{name} needs a value")
    return list(words[:end]), list(words[end:])
