"""Starts the running script again, under `launchcheck run`."""

from __future__ import annotations

import os
import sys
from types import FrameType

from . import command
from .command import Error

_INTERACTIVE = "an interactive Python cannot start again. Begin it with: python -m launchcheck"

# To start again would end these packages' sessions, or lose what they have given this process.
_REFUSING_CALLERS = {
    "ipykernel": "a notebook cannot start again. Choose the kernel from: python -m launchcheck install-kernel",
    "IPython": "IPython cannot start again. Begin it with: python -m launchcheck -m IPython",
    "_pytest": "pytest cannot start again from a test or a conftest.py. Use: pytest --launchcheck",
    "multiprocessing": "a process of multiprocessing cannot start again. Call enable() in the main process",
    "_pyrepl": _INTERACTIVE,
    "code": _INTERACTIVE,
}


def enable(*options: str) -> None:
    """Starts this script again from its first line, under `launchcheck run` with these options.

    Under `launchcheck run` it does nothing, and the options of that `run` hold. Raises Error if the script cannot start
    again, or if CUDA has started already.
    """
    if command.is_under_run():
        from .library import required_library

        required_library()
        return
    if obstacle := _obstacle():
        raise Error(f"launchcheck.enable(): {obstacle}")
    options_of_run, rest = command.split_options(options)
    if rest:
        raise Error(f"launchcheck.enable() takes options of run, each word by itself, and {rest[0]!r} is none")
    command.become_watched_python(options_of_run, command.python_arguments())


def _obstacle() -> str | None:
    callers = _calling_packages()
    for package, obstacle in _REFUSING_CALLERS.items():
        if package in callers:
            return obstacle
    script = sys.argv[0]
    if hasattr(sys, "ps1"):
        return _INTERACTIVE
    if script in ("", "-") or (os.path.exists(script) and not os.path.isfile(script) and not os.path.isdir(script)):
        return "a script from stdin or a pipe cannot be read again. Give it to: python -m launchcheck"
    if "threading" in callers:
        return "only the main thread can start the script again"
    if _has_cuda_started():
        return "CUDA has started already, and its work would be done twice. Move the call to the top of the script"
    return None


def _calling_packages() -> set[str]:
    packages = set()
    frame: FrameType | None = sys._getframe()
    while frame:
        packages.add(str(frame.f_globals.get("__name__")).partition(".")[0])
        frame = frame.f_back
    return packages


def _has_cuda_started() -> bool:
    """A framework may load the driver long before it starts it. This does neither."""
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 0)
