"""A finding shows the lines that it points to, as they were when the code was built."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

from running import DEMO, FILES, FROM_SOURCE, SAMPLES, launchcheck, watched

TRAIN = (SAMPLES / "kernels.py").read_text() + "launch(2000)\n"
RACE = ["--grid", "1", "--block", "32", "--kernel", "swap_in_warp", "--args", "buffer:128,16"]


def made_in_1990(path):
    copy = Path(shutil.copy(path, ".")).resolve()
    os.utime(copy, (631152000, 631152000))
    return copy


def test_a_launch_is_quoted_unless_its_file_is_newer_than_the_program():
    assert all(each["location"]["source"].startswith("cuLaunchKernel(") for each in watched(DEMO)[1]["findings"])
    assert ["source" in each["location"] for each in watched(made_in_1990(DEMO))[1]["findings"]] == [False] * 3


def test_a_race_shows_both_of_its_lines_unless_they_are_newer_than_the_binary():
    image = FILES / "images/wrong.fatbin"
    text = launchcheck("check", "--device", "sm_90", "--binary", image, *RACE).stdout
    assert " | data[threadIdx.x] = cells[threadIdx.x ^ 16];" in text
    assert " | cells[threadIdx.x] = " in text
    old = launchcheck("check", "--device", "sm_90", "--binary", made_in_1990(image), *RACE).stdout
    assert "shared-race" in old and "threadIdx.x]" not in old


def test_a_saved_report_keeps_the_line_that_ran():
    Path("train.py").write_text(TRAIN)
    launchcheck("run", "--output", "r.json", sys.executable, "train.py", env=FROM_SOURCE)
    Path("train.py").write_text("mended()\n" * 100)
    assert ' | return cuda.cuLaunchKernel(function(b"add"), ' in launchcheck("report", "r.json").stdout


def test_a_script_that_was_changed_while_it_ran_is_not_quoted():
    later = time.time() + 3600
    Path("train.py").write_text(f"import os; os.utime(__file__, ({later}, {later}))\n{TRAIN}")
    launchcheck("run", "--output", "r.json", sys.executable, "train.py", env=FROM_SOURCE)
    (finding,) = json.loads(Path("r.json").read_text())["findings"]
    assert "line" in finding["python"] and "source" not in finding["python"]
