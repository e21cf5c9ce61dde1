"""Signals, terminals and stderr are for the program what they would be without launchcheck."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from running import BUILD, DEMO, FAKE_DRIVER, PRELOAD, SAMPLES, TOOL, execute, launchcheck

# Real-time signals queue up, so a second one cannot hide behind the first.
COUNTER = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGRTMIN, signal.SIGRTMAX})
print("ready", flush=True)
count = 0
while signal.sigwait({signal.SIGRTMIN, signal.SIGRTMAX}) == signal.SIGRTMIN:
    count += 1
print(count)
"""
SLEEPER = ["sh", "-c", "ulimit -c 0; echo ready; exec sleep 60"]


def started(*words):
    process = subprocess.Popen(
        [TOOL, "run", *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    assert process.stdout.readline() == "ready\n"
    return process


def in_terminal(*words):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(words[0], words)
    said = b""
    while b"ready" not in said:
        said += os.read(terminal, 999)
    return pid, terminal


def test_ctrl_c_ends_a_shells_loop_after_the_report():
    loop = f"for i in 1 2 3; do {TOOL} run --output r$i.json sh -c 'echo ready; exec sleep 5'; done"
    pid, terminal = in_terminal("bash", "-c", loop)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
    os.close(terminal)
    assert (os.listdir(), json.loads(Path("r1.json").read_text())["summary"]["signal"]) == (["r1.json"], "SIGINT")


def test_a_shell_still_sees_130():
    assert execute("sh", "-c", f"{TOOL} run sh -c 'kill -INT $$'; echo $?").stdout == "130\n"


def test_a_terminal_that_closes_hangs_the_program_up():
    pid, terminal = in_terminal(str(TOOL), "run", *SLEEPER)
    os.close(terminal)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 128 + signal.SIGHUP


@pytest.mark.parametrize("name", ["SIGXCPU", "SIGABRT", "SIGPIPE", "SIGRTMIN", "SIGSEGV", "SIGTERM"])
def test_any_signal_is_passed_on_and_a_report_follows(name):
    process = started(*SLEEPER)
    process.send_signal(getattr(signal, name))
    assert " in 0 launches. The program " in process.communicate(timeout=30)[1]
    assert process.returncode == 128 + getattr(signal, name)


def test_each_signal_arrives_once_whether_it_is_sent_to_the_group_or_to_run():
    process = started(sys.executable, "-c", COUNTER)
    for send in [os.killpg] * 20 + [os.kill] * 3:
        send(process.pid, signal.SIGRTMIN)
    process.send_signal(signal.SIGRTMAX)
    assert process.communicate(timeout=30)[0] == "23\n"


def test_a_signal_to_all_that_are_named_launchcheck_reaches_the_program():
    process = started(*SLEEPER)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    files = [Path(f"/proc/{each}/{name}") for each in children for name in ("comm", "cmdline")]
    deadline = time.monotonic() + 30  # On a busy machine, the witness may not have run yet.
    while any("launchcheck" in file.read_text() for file in files):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    process.terminate()
    assert (len(children), process.wait(30)) == (2, 128 + signal.SIGTERM)


def test_a_report_is_whole_on_a_stderr_that_the_program_made_non_blocking():
    code = """
import os, kernels
os.set_blocking(2, False)
line = "kernels.cuda.cuLaunchKernel(kernels.function(b'add'), 1, 1, 1, 2000, 1, 1, 0, None, None, None)"
for place in range(200):
    exec(compile(line, f"{place}.py", "exec"))
"""
    words = [TOOL, "run", "--format", "json", sys.executable, "-c", code]
    process = subprocess.Popen(
        words, stderr=subprocess.PIPE, env=os.environ | FAKE_DRIVER | {"PYTHONPATH": str(SAMPLES)}
    )
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(2)  # The pipe is full.
    assert len(json.loads(process.communicate(timeout=30)[1])["findings"]) == 200


def test_nothing_lands_in_a_file_that_took_the_number_of_stderr():
    code = (
        "import os, kernels; os.close(2); assert os.open('data', os.O_WRONLY | os.O_CREAT) == 2; kernels.launch(2000)"
    )
    result = execute(sys.executable, "-c", code, env=PRELOAD | {"PYTHONPATH": SAMPLES, "LAUNCHCHECK_VERBOSE": 1})
    assert (result.returncode, Path("data").read_text()) == (0, "")


def test_a_finding_waits_for_a_stderr_that_comes_back():
    code = (
        "import os, kernels; kept = os.dup(2); os.dup2(os.open('held', os.O_WRONLY | os.O_CREAT), 2);"
        "kernels.launch(2000); os.dup2(kept, 2)"
    )
    result = execute(sys.executable, "-c", code, env=PRELOAD | {"PYTHONPATH": SAMPLES})
    assert (result.stderr.count("error[block-threads]"), Path("held").read_text()) == (1, "")


def test_spaces_may_stand_in_every_folders_name():
    for folder in ("my tools", "my tmp"):
        Path(folder).mkdir()
    for file in (TOOL, BUILD / "liblaunchcheck.so"):
        shutil.copy(file, "my tools")
    result = execute("my tools/launchcheck", "run", "--output-dir", "my job", DEMO, env={"TMPDIR": "my tmp"})
    assert (result.returncode, launchcheck("report", "my job").returncode) == (1, 1)
