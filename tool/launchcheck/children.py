"""Follows the records of the processes that this one starts."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from io import FileIO  # A test may mock `open`.

from . import command
from .command import Error
from .findings import dropped, findings_in, identity
from .reports import Json, read_report

TOTALS = ("launches", "graph_replays")


@dataclass
class _Told:
    """How much of one record has been passed on."""

    stamp: tuple[int, bytes] | None = None
    counts: Counter[str] = field(default_factory=Counter)  # By a finding's identity, or the name of a total.

    def news(self, report: Json) -> Json:
        findings = [{**each, "count": self._growth(identity(each), each["count"])} for each in findings_in(report)]
        summary: Json = {name: self._growth(name, report["summary"].get(name, 0)) for name in TOTALS}
        summary["blind_spots"] = report["summary"].get("blind_spots", [])
        coverage = report.get("coverage", []) if any(summary[name] for name in TOTALS) else []
        return {"summary": summary, "coverage": coverage, "findings": [each for each in findings if each["count"] > 0]}

    def _growth(self, key: str, count: int) -> int:
        before, self.counts[key] = self.counts[key], count
        return count - before


class Children:
    """A process keeps its record in the folder that RECORDS names when it first calls CUDA."""

    def __init__(self) -> None:
        self.run = os.environ[command.RUN]
        self._outer = os.environ[command.RECORDS]
        self._has_workers = False
        self._begin(self._outer)

    def _begin(self, parent: str) -> None:
        """Workers and ranks run side by side, so each has a folder for its own processes."""
        self._pid = os.getpid()
        self._folder = f"{parent}/children-{self._pid}-{time.time_ns()}"
        with contextlib.suppress(OSError):  # A process that then has no record tells `run`, and `news` sees that.
            os.mkdir(self._folder)
        self._running: dict[str, _Told] = {}
        self._ended: set[str] = set()
        self._is_ours: dict[str, bool] = {}  # By a record in the outer folder.
        self._unrecorded = _finding_count(self.run)

    def _own_folder(self) -> str:
        if self._pid != os.getpid():  # This is the child of a fork.
            self._begin(self._folder)
        return self._folder

    def follow(self) -> None:
        os.environ[command.RECORDS] = self._own_folder()

    def leave_out_later_processes(self) -> None:
        """For workers, which judge their own findings."""
        os.environ[command.RECORDS] = self._outer
        self._has_workers = True

    def news(self) -> list[Json]:
        """Reports on what has happened since the last call."""
        reports = []
        blind_spots = []
        unread = []
        for path in self._records():
            has_ended = not _is_running(_pid_of(path))
            if has_ended:
                self._ended.add(path)
            else:
                blind_spots.append(f"process {_pid_of(path)} still runs, so its findings may come later")
            if has_ended and path not in self._running:
                unread.append(path)
                continue
            told = self._running.pop(path) if has_ended else self._running.setdefault(path, _Told())
            stamp = _stamp_of(path)
            if has_ended or stamp != told.stamp:
                told.stamp = stamp
                reports.append(told.news(_read([path])))
        if unread:
            reports.append(_read(unread))
        before, self._unrecorded = self._unrecorded, _finding_count(self.run)
        if before != self._unrecorded or not self._unrecorded:
            blind_spots.append("a process of this run could keep no record of its findings")
        return [*reports, {"summary": {"blind_spots": blind_spots}}]

    def unrecorded(self) -> Json:
        """A report on what `launchcheck run` has counted for all processes that could keep no record."""
        if os.path.exists(f"{self.run}.counts"):
            return read_report([f"{self.run}.jsonl"])
        message = f"{self._outer} was removed, and its records may have held an error"
        return {"summary": {}, "findings": [dropped("error", 1, message)]}

    def _started_earlier(self) -> set[str]:
        """A process that was started before the first region keeps its record in the outer folder."""
        _, _, names = next(os.walk(self._outer), ("", [], []))
        for path in (f"{self._outer}/{name}" for name in names if name.endswith(".jsonl")):
            if path not in self._is_ours:
                self._is_ours[path] = not self._has_workers and _descends_from(_pid_of(path), self._pid)
        return {path for path, is_ours in self._is_ours.items() if is_ours}

    def _records(self) -> list[str]:
        """Those that may have news, in the order of their starts. The library itself reports on this process."""
        found = {f"{place}/{name}" for place, _, names in os.walk(self._own_folder()) for name in names}
        found |= self._started_earlier()
        paths = [path for path in found - self._ended if path.endswith(".jsonl") and _pid_of(path) != self._pid]
        return sorted(paths, key=lambda path: path.rpartition("-")[2])


def _read(paths: list[str]) -> Json:
    try:
        return read_report(paths)
    except Error as error:
        return {"summary": {"blind_spots": [f"a record could not be read: {error}"]}}


def _pid_of(path: str) -> int:
    """A record's name is launchcheck-HOST-PID-TIME.jsonl."""
    return int(path.rsplit("-", 2)[1])


def _status_of(pid: int) -> list[bytes]:
    """Its state, its parent and more. It is empty for a process that is gone."""
    try:
        with FileIO(f"/proc/{pid}/stat") as file:
            return file.readall().rpartition(b")")[2].split()
    except OSError:
        return []


def _is_running(pid: int) -> bool:
    return _status_of(pid)[:1] not in ([], [b"Z"])


def _descends_from(pid: int, ancestor: int) -> bool:
    while pid != ancestor and (status := _status_of(pid)):
        pid = int(status[1])
    return pid == ancestor


def _stamp_of(record: str) -> tuple[int, bytes] | None:
    try:
        return os.path.getsize(record), _finding_count(os.path.splitext(record)[0])
    except OSError:
        return None


def _finding_count(stem: str) -> bytes:
    """The first word of a process's counts grows with each finding. It is empty if the counts are gone."""
    try:
        with FileIO(f"{stem}.counts") as file:
            return file.read(8)
    except OSError:
        return b""
