"""explain_speed.py [BUILD [MEGABYTES [LOG...]]]: the CPU time of `explain` beside that of grep, from a file and a pipe.

Each kind of log is read at a tenth of the size too. A LOG of your own is repeated to fill the size.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(sys.argv[1] if sys.argv[1:] else "build").resolve()
MEGABYTES = int(sys.argv[2]) if sys.argv[2:] else 500
COMMANDS = ([BUILD / "launchcheck", "explain"], ["grep", "-ciE", "error|assert|xid|fail"])

# Each # stands for a number.
KINDS = {
    "training on cuda:0": ["2026-01-02 10:11:12,# INFO epoch # step # loss 0.# lr 0.000# tokens/s # device cuda:0"],
    "NCCL INFO": [
        "node#:#:# [0] NCCL INFO Channel 0#/0 : 3[3] -> 4[4] via P2P/CUMEM/read",
        "node#:#:# [1] NCCL INFO AllReduce: opCount # sendbuff 0x7f# recvbuff 0x7f# count # datatype 7 op 0 root 0",
        "node#:#:# [2] NCCL INFO ncclCommInitRank comm 0x55# rank # nranks 8 cudaDev 2 busId # - Init COMPLETE",
    ],
    "errors of other programs": [
        "2026-01-02 10:11:12,# ERROR worker-# request # failed: connection reset by peer, retrying in # ms",
        "tests/test_io.py::test_read[#] FAILED - AssertionError: assert # == #",
        "rsync: failed to set times on /data/shard-#: Invalid argument (22)",
        "step # on cuda:0: validation error 0.#, # samples failed to decode",
    ],
    "colours": ["\033[32m10:11:12.#\033[0m | \033[1mINFO\033[0m | \033[36mtrainer\033[0m:# - saved checkpoint #"],
    "JSON": [json.dumps({"log": "served request # in # ms\tuser=#\n", "stream": "stdout", "time": "10:11:12.#Z"})],
    "progress bars": ["\r".join(["Epoch #:  45%|████▌     | #/# [00:12<00:15, #it/s, loss=0.#]"] * 20)],
    "only failed asserts": [
        "Indexing.cu:1289: indexSelectLargeIndex: block: [#,0,0], thread: [#,0,0] Assertion `srcIndex < size` failed."
    ],
    "only CUDA errors": ["[rank#]: RuntimeError: CUDA error: an illegal memory access was encountered"],
}


def sample_of(patterns):
    chance = random.Random(1)
    lines = (chance.choice(patterns).split("#") for _ in range(20000 * 100 // len(patterns[0])))
    numbered = (
        first + "".join(f"{chance.randrange(10 ** chance.randint(1, 5))}{x}" for x in rest) for first, *rest in lines
    )
    return ("\n".join(numbered) + "\n").encode()


def cpu_seconds(command, log, is_piped):
    """`cat` is not counted. The output is kept, since grep stops at its first match if that goes to /dev/null."""
    feeder = subprocess.Popen(["cat", log], stdout=subprocess.PIPE) if is_piped else None
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words, given = (command, feeder.stdout) if feeder else ([*command, log], None)
    result = subprocess.run(words, stdin=given, capture_output=True, env=os.environ | {"LC_ALL": "C"}, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert not result.stderr and (not feeder or feeder.wait() == 0)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(kind, sample, log):
    cells = []
    for megabytes in (MEGABYTES / 10, MEGABYTES):
        with log.open("wb") as file:
            file.writelines([sample] * max(1, round(megabytes * 1e6 / len(sample))))
        for is_piped in (False, True):
            rounds = [[cpu_seconds(command, log, is_piped) for command in COMMANDS] for _ in range(3)]
            ours, greps = (min(times) * 1e9 / log.stat().st_size for times in zip(*rounds, strict=True))
            cells.append(f"{ours:.2f} / {greps:.2f} = {ours / greps:.1f}")
    print(f"{kind:26}", *(f"{cell:>20}" for cell in cells), flush=True)


titles = (f"{size:g} MB, {source}" for size in (MEGABYTES / 10, MEGABYTES) for source in ("file", "pipe"))
print(f"{'s/GB: explain / grep':26}", *(f"{title:>20}" for title in titles))
with tempfile.TemporaryDirectory() as folder:
    for name, its_patterns in KINDS.items():
        compare(name, sample_of(its_patterns), Path(folder, "log"))
    for path in map(Path, sys.argv[3:]):
        compare(path.name, path.read_bytes(), Path(folder, "log"))
