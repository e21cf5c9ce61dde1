"""The hooks that pytest calls in every session, whether or not it is watched."""

from __future__ import annotations

import os
import sys

import pytest

from . import command
from .judge import Judge


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("launchcheck").addoption(
        "--launchcheck", action="store_true", help="watch CUDA launches, and fail each test in which one goes wrong"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if not early_config.known_args_namespace.launchcheck or command.RECORDS in os.environ:
        return
    # Starting again would run all of a calling program twice, or end a notebook's kernel.
    if list(early_config.invocation_params.args) != sys.argv[1:]:
        raise pytest.UsageError("with pytest.main() or a remote worker, --launchcheck needs: launchcheck run PROGRAM")
    capture = early_config.pluginmanager.getplugin("capturemanager")
    if capture is not None:
        capture.stop_global_capturing()
    command.restart_watched()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "launchcheck_expect(*rules): under --launchcheck, the test must break these rules, and may"
    )
    if not config.getoption("launchcheck"):
        return
    if command.RECORDS not in os.environ:
        raise pytest.UsageError("the plugin was loaded too late to start pytest again; use: launchcheck run pytest")
    config.pluginmanager.register(Judge(config), "launchcheck-judge")
