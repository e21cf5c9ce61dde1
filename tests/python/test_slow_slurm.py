"""The manual's recipes, on a real Slurm with one node. It lives in a temporary folder, and is reached on localhost."""

import contextlib
import getpass
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from running import DEMO, DEMO_RULES, FROM_SOURCE, REPOSITORY, execute, merged, rules, succeed
from test_manual import commands

DAEMONS = {name: shutil.which(name, path="/usr/sbin:/usr/bin") for name in ("munged", "slurmctld", "slurmd")}
pytestmark = [
    pytest.mark.skipif(not all(DAEMONS.values()), reason="it needs Debian's slurm-wlm and munge"),
    pytest.mark.skipif(os.getuid() != 0, reason="slurmd needs root"),
]

CONFIGURATION = """ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=node Default=YES State=UP
"""


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(is_ready, folder):
    deadline = time.monotonic() + 60
    while not is_ready():
        assert time.monotonic() < deadline, "".join(log.read_text()[-2000:] for log in folder.glob("*.log"))
        time.sleep(0.2)


@pytest.fixture(scope="module")
def slurm():
    """The variables with which Slurm's commands find it."""
    with contextlib.ExitStack() as stack:
        # A socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        text = CONFIGURATION.format(folder=folder, host=host, user=getpass.getuser(), ports=free_ports(2))
        (folder / "slurm.conf").write_text(text)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        variables = FROM_SOURCE | {"SLURM_CONF": str(folder / "slurm.conf")}

        def start(name, *words):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            daemon = subprocess.Popen([DAEMONS[name], *words], env=os.environ | variables, stdout=log, stderr=log)
            stack.callback(daemon.wait, 60)
            stack.callback(daemon.terminate)

        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "--foreground", *(f"--{option}={folder}/munge.{name}" for option, name in files.items()))
        wait_until((folder / "munge.socket").exists, folder)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        wait_until(lambda: execute("sinfo", "-ho", "%t", env=variables).stdout == "idle\n", folder)
        yield variables


@pytest.fixture(autouse=True)
def app(in_scratch_folder):
    Path("app").symlink_to(DEMO)


def recipe():
    """The manual's command for srun, and the report that follows it."""
    lines = commands(REPOSITORY / "docs/ci.md")
    (first,) = [number for number, line in enumerate(lines) if line.startswith("srun ")]
    return lines[first : first + 2]


def batch(script, slurm):
    Path("job.sh").write_text(f"#!/bin/sh\n{script}\n")
    job = succeed("sbatch", "--parsable", "--ntasks=4", "--output=job.log", "job.sh", env=slurm).strip()
    # sbatch --wait would sleep for up to 32 seconds at a time.
    wait_until(lambda: job not in succeed("squeue", "-ho", "%i", env=slurm).split(), Path())
    return int(re.search(r" ExitCode=(\d+):0", succeed("scontrol", "show", "job", job, env=slurm))[1])


def test_no_rank_fails_and_the_report_has_each_mistake_once_for_all_ranks(slurm):
    srun, report = recipe()
    succeed("sh", "-c", srun, env=slurm)
    result = execute("sh", "-c", report, env=slurm)
    assert (result.returncode, result.stdout.count("in 4 ranks (0-3)")) == (1, len(DEMO_RULES))
    assert "not met" not in result.stdout and "blind spot" not in result.stdout


def test_a_rank_that_left_no_record_fails_the_report(slurm):
    succeed("sh", "-c", recipe()[0].replace("-n 4", "-n 3"), env=slurm)
    assert merged("records", "--expect-ranks", 4)[1]["summary"]["unmet"] == ["--expect-ranks 4: rank 3 left no record"]


@pytest.mark.parametrize(("naming", "left_out", "count"), [("", 1, 4), ("export LAUNCHCHECK_JOB=mine", 0, 8)])
def test_the_steps_of_a_batch_are_two_jobs_unless_they_have_one_name(slurm, naming, left_out, count):
    srun, report = recipe()
    assert batch(f"{naming}\n{srun} && {srun} && {report}", slurm) == 1
    assert "in 4 ranks (0-3)" in Path("job.log").read_text()
    report = merged("records")[1]
    assert (report["summary"].get("jobs_left_out", 0), report["findings"][0]["count"]) == (left_out, count)


def test_a_batch_script_with_no_srun_fails_by_itself(slurm):
    assert batch("launchcheck run --quiet --output-dir records ./app", slurm) == 1
    assert rules(merged("records")[1]) == DEMO_RULES


def test_a_script_may_enable_itself_on_each_rank(slurm):
    code = "import launchcheck\nlaunchcheck.enable('--output-dir', 'records')\nimport kernels\nkernels.launch(2000)\n"
    Path("train.py").write_text(code)
    succeed("srun", "-n", 4, sys.executable, "-B", "train.py", env=slurm)
    (finding,) = merged("records", "--expect-ranks", 4)[1]["findings"]
    assert finding["ranks"] == [0, 1, 2, 3]


def test_the_findings_outlast_a_step_that_slurm_kills(slurm):
    killing = "./app; touch done-$SLURM_PROCID; until [ $(ls done-* | wc -l) = 2 ]; do sleep 0.1; done; "
    killing += "scancel --signal=KILL $SLURM_JOB_ID.$SLURM_STEP_ID; sleep 60"
    words = ["srun", "-n", 2, "launchcheck", "run", "--quiet", "--output-dir", "records", "sh", "-c", killing]
    assert execute(*words, env=slurm).returncode != 0
    status, report = merged("records", "--expect-ranks", 2)
    assert (status, rules(report), report["findings"][0]["ranks"]) == (1, DEMO_RULES, [0, 1])
    assert "rank 1 was killed, or has not ended yet" in report["summary"]["blind_spots"]
