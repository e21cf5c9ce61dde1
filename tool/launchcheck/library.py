"""The preloaded library."""

from __future__ import annotations

import ctypes
from functools import lru_cache

from .command import Error


@lru_cache(maxsize=None)
def library() -> ctypes.CDLL | None:
    """Nothing, unless the library was preloaded."""
    process = ctypes.CDLL(None)
    if not hasattr(process, "launchcheck_internal_end_region"):
        return None
    process.launchcheck_internal_end_region.restype = ctypes.c_char_p
    process.launchcheck_internal_pause.argtypes = [ctypes.c_bool]
    process.launchcheck_internal_pause.restype = None
    return process


def required_library() -> ctypes.CDLL:
    """For a process under `launchcheck run`."""
    process = library()
    if process is None:
        raise Error("this Python is under `launchcheck run`, but has not loaded this release's library in LD_PRELOAD")
    return process
