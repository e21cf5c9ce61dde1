"""CTest shows a suite that exits with 77 as skipped. That must never hide a failure."""

import shutil
import sys
from pathlib import Path

import pytest
from running import FILES, execute


@pytest.mark.parametrize(
    ("cases", "status"), [("passes,skips", 77), ("fails,skips", 1), ("throws,skips", 1), ("fails and skips", 1)]
)
def test_in_a_program(cases, status):
    assert execute(FILES / "skipping", f"--test-case={cases}").returncode == status


@pytest.mark.parametrize(("first", "status"), [("pytest.skip()", 77), ("pass", 0), ("assert False", 1)])
def test_in_python(first, status):
    for name in ("conftest.py", "running.py"):
        shutil.copy(Path(__file__).with_name(name), ".")
    Path("test_it.py").write_text(f"import pytest\ndef test_first(): {first}\ndef test_last(): pytest.skip()\n")
    assert execute(sys.executable, "-m", "pytest", "-p", "no:cacheprovider").returncode == status
