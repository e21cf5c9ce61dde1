"""Regions of a program's time: those that are watched, and those in which the checks are paused.

The library divides a process's time into pieces, and gives a report on each. A piece ends whenever a region begins or
ends, and belongs to all regions that are open. So regions may nest, as `watch()` does within a test of the plugin.
"""

from __future__ import annotations

import contextlib
import json
import os
import threading
from typing import Iterator

from . import command
from .children import Children
from .command import Error
from .findings import Findings
from .library import library, required_library
from .reports import Json

_lock = threading.RLock()  # Guards the next three, and the calls into the library.
_open: list[Region] = []
_children: Children | None = None
_pauses = 0


class Region:
    """Gathers the reports on this process and on those that it starts, from now until it is closed."""

    def __init__(self, with_past: bool = False) -> None:
        """`with_past` adds what has happened since the last region of this process, or since its start."""
        global _children
        if _children is None and not command.is_under_run():
            raise Error(
                "this process is not watched, so nothing would be found. Call launchcheck.enable() at the top of the "
                "script, or start it with: python -m launchcheck SCRIPT"
            )
        self._library = required_library()
        self._reports: list[Json] = []
        with _lock:
            self.children = _children = _children or Children()
            self.children.follow()
            if not with_past:
                self._end_piece()
            _open.append(self)

    def take(self, findings: Findings | None = None) -> Findings:
        """All since the last call."""
        findings = Findings() if findings is None else findings
        with _lock:
            self._end_piece()
            reports, self._reports = self._reports, []
        findings._complete(reports)
        return findings

    def unrecorded(self) -> Findings:
        """The findings that any process of the run could not record, since its start."""
        findings = Findings()
        findings._complete([self.children.unrecorded()])
        return findings

    def close(self) -> None:
        with _lock:
            _open.remove(self)

    def _end_piece(self) -> None:
        text = self._library.launchcheck_internal_end_region()
        if text is None:
            reports = [{"summary": {"blind_spots": ["the library could not make its report"]}}]
        else:
            reports = [json.loads(text)] if text else []
        reports += self.children.news()
        for region in _open:
            region._reports += reports


@contextlib.contextmanager
def watch() -> Iterator[Findings]:
    """Gives the findings of all threads and new child processes within the block, once the block has ended.

    Raises Error if this process is not under `launchcheck run`.
    """
    findings = Findings()
    with contextlib.closing(Region()) as region:
        try:
            yield findings
        finally:
            region.take(findings)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Within the block, no launch of this process gets a dry run, a copy of its data or GPU checks.

    Those launches are a gap in the coverage. Without launchcheck this does nothing.
    """
    _add_pauses(1)
    try:
        yield
    finally:
        _add_pauses(-1)


def _add_pauses(count: int) -> None:
    global _pauses
    with _lock:
        _pauses += count
        if process := library():
            process.launchcheck_internal_pause(_pauses > 0)


def _after_fork() -> None:
    """Another thread may have held the lock."""
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)
