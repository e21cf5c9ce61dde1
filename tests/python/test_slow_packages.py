"""Builds each package and installs it outside the checkout. tests/run --all adds these."""

import shutil
import sys
import tarfile
from pathlib import Path

import pytest
from installed import build_release, check_main_job, check_needs_only_glibc_2_28, check_pkg_config
from running import REPOSITORY, SAMPLES, execute, succeed

JUDGING = """import kernels, launchcheck, pathlib
launchcheck.enable("--fail-on", "warning")
with launchcheck.watch() as findings:
    kernels.launch(2000)
print(pathlib.Path(launchcheck.__file__).with_name("py.typed").exists(), findings)
"""


def check_module(python):
    """The environment is not activated, and has no pytest yet."""
    Path("samples/judging.py").write_text(JUDGING)
    for words in (["-m", "launchcheck", "--quiet"], []):
        result = execute(python, *words, "samples/judging.py", env={"PATH": "/usr/bin:/bin", "PYTHONPATH": ""})
        assert (result.returncode, result.stdout[:25]) == (1, "True error[block-threads]"), result.stderr


def check_environment(folder):
    check_main_job(folder)
    samples = shutil.copytree(SAMPLES, "samples")
    check_module(folder / "bin/python")
    succeed(folder / "bin/pip", "install", "pytest")
    result = execute(folder / "bin/pytest", "--launchcheck", "-k", "mistake or good", f"{samples}/launches.py")
    assert "6 failed, 6 passed" in result.stdout, result.stdout + result.stderr


@pytest.fixture(scope="module")
def release():
    return build_release()


@pytest.fixture
def environment(tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


def test_the_release_needs_only_glibc_2_28(release):
    assert "py3-none-manylinux_2_28_" in release[".whl"].name
    check_needs_only_glibc_2_28(release[".whl"])


def test_the_tarball(release, tmp_path):
    with tarfile.open(release[".gz"]) as archive:
        top = archive.getnames()[0]
    succeed("tar", "xf", release[".gz"])
    check_main_job(tmp_path / top)
    check_pkg_config(tmp_path / top, "-D_GLIBCXX_USE_CXX11_ABI=0")


def test_the_wheel(release, environment):
    succeed(environment / "bin/pip", "install", "--no-index", release[".whl"])
    check_environment(environment)


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="this is no clone")
def test_a_git_url(environment):
    quickly = "--config-settings=cmake.define.CMAKE_BUILD_TYPE=None"
    succeed(environment / "bin/pip", "install", quickly, f"git+file://{REPOSITORY}", timeout=1200)
    check_environment(environment)
