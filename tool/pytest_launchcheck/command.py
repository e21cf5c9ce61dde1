"""The launchcheck command: finding it, running under it, and reading its reports."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Dict, NoReturn, Sequence

import pytest

Json = Dict[str, Any]

# `launchcheck run` sets these to the folder in which each process keeps its record, and to its own record.
RECORDS = "LAUNCHCHECK_INTERNAL_RECORDS"
RUN = "LAUNCHCHECK_INTERNAL_RUN"


@lru_cache(maxsize=None)
def executable() -> str:
    """The command that was installed with this plugin, even if its environment is not activated."""
    try:
        files = metadata.files("launchcheck") or []
    except metadata.PackageNotFoundError:
        files = []
    folders = [os.path.dirname(file.locate()) for file in files if file.parts[-2:] == ("bin", "launchcheck")]
    found = shutil.which("launchcheck", path=os.pathsep.join([*folders, *os.get_exec_path()]))
    if found is None:
        raise pytest.UsageError("--launchcheck: the launchcheck command was not found")
    return os.path.abspath(found)


def restart_watched() -> NoReturn:
    """A library can be preloaded only at the start of a process, so this one starts again."""
    own_command = getattr(sys, "orig_argv", None)
    if own_command is None:
        as_module = os.path.basename(sys.argv[0]) == "__main__.py"
        own_command = ["", *(["-m", "pytest"] if as_module else sys.argv[:1]), *sys.argv[1:]]
    sys.stdout.flush()
    sys.stderr.flush()
    run = [executable(), "run", "--quiet", "--fail-on", "never", "--"]
    os.execv(run[0], [*run, sys.executable, *own_command[1:]])


def _report(arguments: Sequence[str], given: str = "") -> str:
    result = subprocess.run(
        [executable(), "report", "--all-jobs", *arguments], input=given, capture_output=True, encoding="utf-8"
    )
    if not result.stdout:
        raise RuntimeError(result.stderr)
    return result.stdout


def read_report(paths: Sequence[str]) -> Json:
    report: Json = json.loads(_report(["--format", "json", *paths]))
    return report


def as_text(finding: Json) -> str:
    """The finding as the command prints it, without the summary that follows it there."""
    return _report(["-"], json.dumps({"schema_version": 1, "findings": [finding]})).partition("\n\n")[0]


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
