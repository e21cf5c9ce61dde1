"""A Jupyter kernel that starts under launchcheck, and the extension of IPython that shows each cell's findings."""

from __future__ import annotations

import importlib
import importlib.util
import json
import linecache
import os
import sys
import tempfile
from typing import Any, Sequence

from . import command
from .command import Error
from .findings import GRAPH_REPLAY, NO_OWN_KERNEL, Gap
from .regions import Region
from .reports import as_text

DISPLAY_NAME = "Python (launchcheck)"


def install_kernel(options: Sequence[str]) -> str:
    """Installs it for this user, in place of an earlier one. Returns a sentence on where it is."""
    if importlib.util.find_spec("ipykernel") is None:
        raise Error(f"the kernel needs ipykernel: {sys.executable} -m pip install ipykernel")
    command.executable()
    kernel = ["-m", "ipykernel_launcher", "-f", "{connection_file}", f"--ext={__name__}"]
    specification = {
        "argv": [sys.executable, "-m", "launchcheck", "--quiet", *options, *kernel],
        "display_name": DISPLAY_NAME,
        "language": "python",
        "interrupt_mode": "message",
    }
    kernels = importlib.import_module("jupyter_client.kernelspec").KernelSpecManager()
    try:
        with tempfile.TemporaryDirectory() as folder:
            with open(f"{folder}/kernel.json", "w") as file:
                json.dump(specification, file, indent=2)
            place = kernels.install_kernel_spec(folder, "launchcheck", user=True)
    except OSError as error:
        raise Error(f"the kernel cannot be installed: {error}") from None
    return f'Installed the kernel "{DISPLAY_NAME}" in {place}'


def load_ipython_extension(shell: Any) -> None:
    region = Region(with_past=True)
    # Most cells launch no kernel of the user's own, and a graph's gaps are shown where it is captured.
    shown: set[Gap] = {NO_OWN_KERNEL, GRAPH_REPLAY}

    depth = 0  # %%capture runs a cell within the cell, and hides what that prints.

    def begin_cell(_info: object) -> None:
        nonlocal depth
        depth += 1

    def show_findings(_result: object) -> None:
        nonlocal depth
        depth = max(depth - 1, 0)  # An empty cell has no beginning.
        if depth > 0:
            return
        findings = region.take()
        gaps = [gap for gap in findings.gaps if gap not in shown]
        shown.update(gaps)
        text = as_text([_with_cells(each.json, shell) for each in findings])
        if parts := list(filter(None, [text, "\n".join(map(str, gaps))])):
            print("\n\n".join(parts), file=sys.stderr, flush=True)

    shell.events.register("pre_run_cell", begin_cell)
    shell.events.register("post_run_cell", show_findings)


def _with_cells(value: Any, shell: Any) -> Any:
    """A cell is compiled under the name of a file that does not exist. This gives each such frame its cell and line."""
    if isinstance(value, list):
        return [_with_cells(each, shell) for each in value]
    if not isinstance(value, dict):
        return value
    if "file" not in value or "line" not in value:
        return {name: _with_cells(each, shell) for name, each in value.items()}
    # IPython names its cells since version 8.5.
    name_of = getattr(shell.compile, "format_code_name", lambda file: None)
    cell = name_of(value["file"])
    frame = {**value, "file": " ".join(cell)} if cell else dict(value)
    if (cell or not os.path.exists(value["file"])) and os.environ.get("LAUNCHCHECK_QUOTE_SOURCE") != "off":
        frame["source"] = linecache.getline(value["file"], value["line"]).strip()
    return frame
