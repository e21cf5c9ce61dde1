"""Has the command read saved results, and put findings into words."""

from __future__ import annotations

import json
from pathlib import Path
from subprocess import PIPE, Popen  # A test may mock that module's own.
from typing import Any, Dict, Sequence

from .command import Error, executable

Json = Dict[str, Any]


def output_of(arguments: Sequence[str], given: str = "") -> str:
    with Popen([executable(), *arguments], stdin=PIPE, stdout=PIPE, stderr=PIPE, encoding="utf-8") as process:
        output, errors = process.communicate(given)
    if not output:
        raise Error(errors.strip())
    return output


def _report(arguments: Sequence[str], given: str = "") -> str:
    return output_of(["report", "--all-jobs", "--source-root", "/", *arguments], given)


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
