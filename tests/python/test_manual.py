"""The manual: its commands run, and its links lead somewhere."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from running import BUILD, DEMO, FILES, FROM_SOURCE, REPOSITORY, TOOL, built_app, execute, launchcheck, program, succeed
from test_saved_launches import STORED, npy

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]

# Slurm's and the debugger's parts are played by scripts, and Open MPI is told that the tests mean it.
STAND_INS = {
    "srun": "n=$2; shift 2; for rank in $(seq 0 $((n - 1))); do "
    'SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=$rank "$@" || exit; done',
    "gdb": 'shift; trap "" TRAP; exec "$@"',
    "mpirun": f'exec {shutil.which("mpirun")} --allow-run-as-root --oversubscribe --mca plm_rsh_agent false "$@"',
}


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [block for named, block in fenced if named == language]


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    if page.name == "triage.md":
        lines += re.findall(r"\| `([^`]*)` \|$", page.read_text(), re.MULTILINE)
    return lines + [line for block in blocks(page, "yaml") for line in re.findall(r"run: (.*)", block)]


@pytest.fixture
def project(tmp_path):
    """What the examples speak of."""
    for folder in ("bin", "dist", "build", "launches"):
        Path(folder).mkdir()
    for name, script in STAND_INS.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    Path("app").symlink_to(DEMO)
    for name in ("libapp.so", "dist/libapp.so"):
        Path(name).symlink_to(program("plugin_13.so"))
    Path("ops.ptx").symlink_to(FILES / "images/with_data.ptx")
    Path("ids.npy").write_bytes(npy(range(32), (32,)))
    Path("launches/gather-k3Xq9a.launch").symlink_to(STORED)
    Path("train.py").write_text("import kernels\nkernels.launch(2000)\n")
    Path("train.log").write_text("RuntimeError: CUDA error: invalid configuration argument\n")
    Path("build/CTestTestfile.cmake").write_text(f"add_test(app {DEMO})\n")
    Path("test_it.py").write_text("import pytest\nfrom kernels import launch\n" + blocks(DOCS / "ci.md", "python")[0])
    path = f"{tmp_path}/bin:{Path(sys.executable).parent}:{BUILD}:{os.environ['PATH']}"
    return FROM_SOURCE | {
        "PATH": path,
        "PYTEST_PLUGINS": "pytest_launchcheck.plugin",
        "JUPYTER_DATA_DIR": tmp_path,
    }


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_its_commands_run(page, project):
    for command in commands(page):
        result = execute("bash", "-c", command, env=project)
        said = result.stdout + result.stderr
        # A status of 1 must be for a finding.
        assert result.returncode == 0 or (result.returncode == 1 and re.search(r"error\[|::error ", said)), (
            command + said
        )
        assert "blind spot: no " not in said


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for path, anchor in re.findall(r"\w`?\]\(([\w./-]*)#?([\w-]*)\)", prose):
        headings = re.findall(r"^#+ (.*)", (page.parent / path if path else page).read_text(), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_first_example_prints_what_its_page_shows():
    app = built_app(Path.cwd(), blocks(DOCS / "cuda.md", "cuda")[0], "-arch=sm_90", "app.cu")
    printed = launchcheck("run", app).stderr.replace("Fake H100", "NVIDIA H100")
    assert "\n".join(blocks(DOCS / "cuda.md", "")) == printed


def test_every_option_of_run_and_report_is_described_and_has_the_variable_of_its_name():
    page, usage = (DOCS / "commands.md").read_text(), succeed(TOOL, "run", "--help")
    options = re.findall(r"--[a-z][a-z-]+", usage + succeed(TOOL, "report", "--help"))
    assert [each for each in options if each not in page and each != "--help"] == []
    # Each version of CLI11 indents the options in its own way.
    rows = re.findall(r"^ {2,10}--([a-z-]+)(.*)", usage, re.MULTILINE)
    listed = re.findall(r"^run\t--([a-z-]+)", succeed(TOOL, "--internal-manual", "options"), re.MULTILINE)
    assert [option for option, _ in rows] == listed != []
    for option, rest in rows:
        assert (f"Env:LAUNCHCHECK_{option.upper().replace('-', '_')})" in rest) == (option != "expect-ranks")


def test_the_recipe_for_code_scanning_opens_no_alert_for_a_suppressed_finding(project):
    Path("known").write_text("[suppress]\nrule = block-threads\nreason = Known.")
    for command in commands(DOCS / "ci.md"):
        if ".sarif" in command:
            execute("bash", "-c", command, env=project | {"LAUNCHCHECK_SUPPRESSIONS": "known"})
    alerts = json.loads(Path("alerts.sarif").read_text())["runs"][0]["results"]
    assert [(each["ruleId"], each["suppressions"]) for each in alerts] == [
        ("grid-dimension", []),
        ("shared-opt-in", []),
    ]
