"""Reports of each kind, as HTML."""

import json
from pathlib import Path

from running import DEMO, FILES, launchcheck, program

HOSTILE = '<script>alert(1)</script><img src="http://localhost/x">" onload="x" &amp; \x1b</style>'


def hostile():
    place = {"file": HOSTILE, "line": 3, "function": HOSTILE, "source": HOSTILE}
    launch = {"grid": [1, 1, 1], "block": [1, 1, 1], "shared": 0}
    suspect = {"kernel": HOSTILE, "launch": launch, "launches": 1, "arguments": HOSTILE, "exact_location": True}
    finding = {"rule": HOSTILE, "severity": "error", "message": HOSTILE, "kernel": HOSTILE * 9, "location": place}
    finding |= {"suspects": [suspect], "notes": [HOSTILE], "fix": {"text": HOSTILE}, "stack": [place, place]}
    finding |= {"host": HOSTILE, "rank": 1, "ranks": [1], "related": [{"text": HOSTILE, "location": place}]}
    gap = {"kernel": HOSTILE, "checked": "no", "reason": HOSTILE, "remedy": HOSTILE, "location": place}
    occupancy = {"blocks_per_sm": 1, "warps_per_sm": 1, "max_warps_per_sm": 1, "warps_by_block_size": [2**32 - 1]}
    stats = {"kernel": HOSTILE, "architecture": HOSTILE, "launches": 1, "more_shapes": False, "occupancy": occupancy}
    stats["peaks"] = {HOSTILE: {"value": 1, "limit": 2, "unit": "bytes"}}
    report = {"schema_version": 1, "summary": {"blind_spots": [HOSTILE], "ranks": [0, 1]}, "coverage": [gap]}
    report |= {"findings": [finding | {"library": str(each)} for each in range(4)], "stats": [stats]}
    report["suppressed"] = [finding | {"suppressed_for": HOSTILE}]
    launchcheck("report", "--output", "r.html", "-", input=json.dumps(report))


def job():
    for rank in range(4):
        words = [DEMO] if rank == 2 else [program("fake_shared_13"), "healthy"]
        variables = {"SLURM_JOB_ID": 1, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank}
        launchcheck("run", "--stats", "--output-dir", "job", *words, env=variables)
    launchcheck("report", "--output", "r.html", "job")


def race():
    launch = ["--device", "h100-sxm", "--grid", "1", "--block", "32", "--args", "buffer:128,16"]
    launchcheck(
        "check", "--output", "r.html", *launch, "--binary", FILES / "images/wrong.fatbin", "--kernel", "swap_in_warp"
    )


def occupancy():
    launchcheck(
        "check", "--output", "r.html", "--device", "h100-sxm", "--grid", "9", "--block", "160", "--registers", "80"
    )


def fault():
    launchcheck("run", "--output", "r.html", program("faults"), "freed", "2", "eager")


PAGES = [hostile, job, race, occupancy, fault]


def made(page):
    page()
    return Path("r.html").resolve()
