"""The kernel of `python -m launchcheck install-kernel`, as Jupyter runs it."""

import os
import sys

import pytest
from running import FAKE_DRIVER, FROM_SOURCE, succeed

START = "import launchcheck\nfrom cuda_calls import *\nstart()\nbump, small = kernel(), zeros(512)"
TOO_LARGE = "status = cuda.cuLaunchKernel(bump, 1, 1, 1, 2000, 1, 1, 0, None, None, None)"


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    from jupyter_client.manager import KernelManager  # tests/on-gpu collects this file, and has no Jupyter.

    folder = tmp_path_factory.mktemp("jupyter")
    places = {"JUPYTER_DATA_DIR": str(folder), "IPYTHONDIR": str(folder / "ipython")}
    said = succeed(
        sys.executable, "-m", "launchcheck", "install-kernel", "--read-data", "off", env=FROM_SOURCE | places
    )
    assert f"{folder}/kernels/launchcheck" in said
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_DATA_DIR", str(folder))
        patch.setenv("JUPYTER_PATH", str(folder))
        kernel = KernelManager(kernel_name="launchcheck", transport="ipc", ip=str(folder / "socket"))
        kernel.start_kernel(cwd=folder, env={**os.environ, **FAKE_DRIVER, **FROM_SOURCE, **places})
    client = kernel.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=120)
        assert output_of((kernel, client), START)[1] == ""
        yield kernel, client
    finally:
        client.stop_channels()
        kernel.shutdown_kernel()


def output_of(notebook, cell, on_output=lambda: None):
    """The cell's number, and the text below it."""
    shown = []

    def show(message):
        content = message["content"]
        if message["msg_type"] in ("stream", "error"):
            shown.append(content.get("text") or f"{content['ename']}: {content['evalue']}\n")
            on_output()

    reply = notebook[1].execute_interactive(cell, output_hook=show, timeout=120)
    return reply["content"]["execution_count"], "".join(shown)


def test_a_finding_is_below_its_cell_with_the_cells_line(notebook):
    for _ in range(2):
        number, text = output_of(notebook, f"x = 1\n\n{TOO_LARGE}")
        assert text.startswith("error[block-threads]: a block of 2000 threads")
        assert f"  --> Cell In[{number}]:3 in <module>\n      3 | {TOO_LARGE}\n" in text
    assert output_of(notebook, "launch(bump, small, block=128);")[1] == ""


def test_a_cell_that_raises_has_its_findings_too(notebook):
    for _ in range(2):
        text = output_of(notebook, "launch(bump, small)\n1 / 0")[1]
        assert "ZeroDivisionError" in text and text.count("error[buffer-overrun]") == 1


def test_a_cell_whose_output_is_captured_has_its_findings_too(notebook):
    assert output_of(notebook, "%%capture\nlaunch(bump, small)")[1].count("error[buffer-overrun]") == 1


def test_a_gap_is_shown_once(notebook):
    cell = "with launchcheck.paused(): launch(bump, small)"
    assert output_of(notebook, cell)[1].startswith("not checked: bump: it was launched while the checks were paused.")
    assert output_of(notebook, cell)[1] == ""


def test_the_kernel_has_the_options_and_needs_no_enable(notebook):
    cell = "import os\nlaunchcheck.enable()\nprint(os.environ['LAUNCHCHECK_READ_DATA'])"
    assert output_of(notebook, cell)[1] == "off\n"


def test_an_interrupt_ends_the_cell_and_not_the_kernel(notebook):
    interrupts = [notebook[0].interrupt_kernel]
    cell = "import time\nprint('asleep', flush=True)\ntime.sleep(100)"
    assert "KeyboardInterrupt" in output_of(notebook, cell, lambda: interrupts and interrupts.pop()())[1]
    assert output_of(notebook, "print('awake')")[1] == "awake\n"


def test_in_another_kernel_enable_names_this_one(notebook):
    cell = "from unittest import mock\nwith mock.patch('launchcheck.command.is_under_run', bool): launchcheck.enable()"
    assert "python -m launchcheck install-kernel" in output_of(notebook, cell)[1]
