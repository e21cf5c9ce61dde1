"""Follows the findings of one pytest process and of those that it starts."""

from __future__ import annotations

import ctypes
import json
import os
import socket
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from . import command
from .command import Json


def _identity(finding: Json) -> str:
    """What stays the same when a finding is repeated: a report folds by these, and by its numbers or its callers."""
    fields = ("rule", "severity", "kernel", "library", "location", "python", "value", "limit", "cuda_error", "stack")
    return json.dumps([finding.get(field) for field in fields] + [finding.get("also_on") and finding["device"]])


class Records:
    def __init__(self) -> None:
        self._parent = Path(os.environ[command.RECORDS])
        self._run = os.environ[command.RUN]
        # Workers run side by side, so each has a folder for its own processes.
        self._folder = Path(tempfile.mkdtemp(dir=self._parent))
        os.environ[command.RECORDS] = str(self._folder)
        try:
            self._catch_up = ctypes.CDLL(None).launchcheck_internal_catch_up
        except AttributeError:
            raise pytest.UsageError("--launchcheck: this Python did not load the library in LD_PRELOAD") from None
        # This process may have begun its record before the plugin was loaded.
        self._own_places = [self._parent]
        self._stamp: dict[Path, bytes] = {}
        self._counts: Counter[str] = Counter()
        self._dropped: Counter[str] = Counter()

    def leave_out_later_processes(self) -> None:
        """For workers, which judge their own findings. Their records then lie where `news` does not look."""
        os.environ[command.RECORDS] = tempfile.mkdtemp(dir=self._parent)
        self._own_places.append(Path(os.environ[command.RECORDS]))

    def news(self) -> list[Json]:
        """The findings that were made or repeated since the last call, each with its count since then."""
        self._catch_up()
        name = f"launchcheck-{socket.gethostname()}-{os.getpid()}-*.counts"
        own = [path for place in self._own_places for path in place.glob(name)]
        stamp = {path: count for path in [*own, *self._folder.rglob("*.counts")] if any(count := _finding_count(path))}
        if stamp == self._stamp:
            return []
        self._stamp = stamp
        if not stamp:
            return []
        # In the order of their starts, so that the first of each mistake stays the first.
        paths = sorted(stamp, key=lambda path: int(path.stem.rpartition("-")[2]))
        report = command.read_report([str(path.with_suffix(".jsonl")) for path in paths])
        news = []
        for finding in report["findings"] + report.get("suppressed", []):
            identity = _identity(finding)
            if finding["count"] > self._counts[identity]:
                news.append({**finding, "count": finding["count"] - self._counts[identity]})
                self._counts[identity] = finding["count"]
        return news + _newly_dropped(report["summary"], self._dropped)

    def unrecorded(self) -> list[Json]:
        """What `launchcheck run` has counted for processes that could keep no record, in the whole session."""
        if not os.path.exists(f"{self._run}.counts"):
            return [_dropped("error", 1, f"{self._parent} was removed, and its records may have held an error")]
        return _newly_dropped(command.read_report([f"{self._run}.jsonl"])["summary"], Counter())


def _dropped(severity: str, count: int, message: str = "this finding could not be recorded") -> Json:
    return {"rule": "dropped", "severity": severity, "count": count, "message": message}


def _newly_dropped(summary: Json, known: Counter[str]) -> list[Json]:
    now = Counter({severity: summary[f"dropped_{severity}s"] for severity in ("error", "warning")})
    news = now - known
    known.update(news)
    return [_dropped(severity, count) for severity, count in news.items()]


def _finding_count(path: Path) -> bytes:
    """The first word of a process's counts grows with each finding."""
    with path.open("rb") as file:
        return file.read(8)
