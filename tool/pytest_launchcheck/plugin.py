"""The hooks that pytest calls in every session, whether or not it is watched."""

from __future__ import annotations

import contextlib
import sys
from typing import Iterator

import pytest

from launchcheck import Error, command

from .judge import Judge


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("launchcheck").addoption(
        "--launchcheck", action="store_true", help="watch CUDA launches, and fail each test in which one goes wrong"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if not early_config.known_args_namespace.launchcheck or command.is_under_run():
        return
    # Starting again would run all of a calling program twice, or end a notebook's kernel.
    if list(early_config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError("with pytest.main() or a remote worker, --launchcheck needs: launchcheck run PROGRAM")
    capture = early_config.pluginmanager.getplugin("capturemanager")
    if capture is not None:
        capture.stop_global_capturing()
    with _as_usage_error():
        command.become_watched_python(["--quiet", "--fail-on", "never"], command.python_arguments())


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "launchcheck_expect(*rules): under --launchcheck, the test must break these rules, and may"
    )
    if not config.getoption("launchcheck"):
        return
    if not command.is_under_run():
        raise pytest.UsageError("the plugin was loaded too late to start pytest again; use: launchcheck run pytest")
    with _as_usage_error():
        config.pluginmanager.register(Judge(config), "launchcheck-judge")


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise pytest.UsageError(f"--launchcheck: {error}") from None
