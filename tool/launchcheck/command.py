"""The launchcheck command: finding it, running under it, and reading its reports."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Dict, NoReturn, Sequence

Json = Dict[str, Any]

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
    try:
        files = metadata.files("launchcheck") or []
    except metadata.PackageNotFoundError:
        files = []
    folders = [os.path.dirname(file.locate()) for file in files if file.parts[-2:] == ("bin", "launchcheck")]
    found = shutil.which("launchcheck", path=os.pathsep.join([*folders, *os.get_exec_path()]))
    if found is None:
        raise Error("the launchcheck command was not found, neither beside this module nor in PATH")
    return os.path.abspath(found)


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


def _output(arguments: Sequence[str], given: str = "") -> str:
    result = subprocess.run([executable(), *arguments], input=given, capture_output=True, encoding="utf-8")
    if not result.stdout:
        raise Error(result.stderr.strip())
    return result.stdout


def split_options(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The options of `run` with which the words begin, and the rest. The command's help says which take a value."""
    end = 0
    takes_value: dict[str, str] = {}
    while end < len(words) and words[end].startswith("--"):
        if words[end] == "--":
            return list(words[:end]), list(words[end + 1 :])
        takes_value = takes_value or dict(re.findall(r"^  (--[\w-]+)( [^( ])?", _output(["run", "--help"]), re.M))
        name, has_value, _ = words[end].partition("=")
        if name not in takes_value:
            raise Error(f"{name} is no option of run (see: launchcheck run --help)")
        end += 2 if takes_value[name] and not has_value else 1
        if end > len(words):
            raise Error(f"{name} needs a value")
    return list(words[:end]), list(words[end:])


def _report(arguments: Sequence[str], given: str = "") -> str:
    return _output(["report", "--all-jobs", "--source-root", "/", *arguments], given)


def read_report(paths: Sequence[str]) -> Json:
    """Its paths are absolute."""
    report: Json = json.loads(_report(["--format", "json", *paths]))
    return report


def as_text(findings: Sequence[Json]) -> str:
    """The findings as the command prints them, without the summary that follows them there."""
    if not findings:
        return ""
    return _report(["-"], json.dumps({"schema_version": 1, "findings": findings})).rpartition("\n\n")[0]


def summary_lines(run: str) -> list[str]:
    """What the processes with records beside that of `run` have seen, and what they could not."""
    folder = Path(run).parent
    # The record of `run` itself is still open, and tells nothing.
    paths = [str(path) for path in folder.glob("*.jsonl") if path.stem != Path(run).name]
    paths += [str(path) for path in folder.glob("*") if any(path.rglob("*.jsonl"))]
    if not paths:
        return ["blind spot: no process called CUDA and left a record"]
    text = _report(paths)
    return text[text.rfind("\n\n") + 1 :].strip().splitlines()
