"""Long work says what it is doing, on a terminal only. A log that never ends stands for such work."""

import os
import pty
import subprocess
import time

from running import TOOL

ERASED = b"\r\x1b[K"


def explaining(stderr):
    os.mkfifo("slow.log")
    variables = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen([TOOL, "explain", "slow.log"], stdout=subprocess.PIPE, stderr=stderr, env=variables)
    return process, open("slow.log", "w")


def test_a_terminal_shows_the_task_and_is_left_clean():
    ours, theirs = pty.openpty()
    process, log = explaining(theirs)
    shown = b""
    while b"s: reading slow.log" not in shown:
        shown += os.read(ours, 4096)
    log.close()
    assert process.communicate()[0] == b"No CUDA error was found.\n"
    os.write(theirs, b"$")
    while not shown.endswith(b"$"):
        shown += os.read(ours, 4096)
    assert shown.endswith(ERASED + b"$")


def test_a_pipe_gets_none():
    process, log = explaining(subprocess.PIPE)
    with log:
        time.sleep(2.5)
    assert process.communicate()[1] == b""
