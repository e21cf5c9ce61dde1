"""pytorch_cost.py LAUNCHCHECK [PROCESSES] [ROUNDS]: what it costs PyTorch, with a 95% confidence interval.

Two runs of one program differ by more than the cost, and so do two moments on a shared machine. So PROCESSES bare ones
and as many watched ones are alive at once, on the same two cores. In each round they all do one short burst, in a
random order. Each burst is timed against a model on the host, which runs just before and after it and never calls CUDA.
The interval comes from how the processes of each kind differ. Each needs 3 GB.

launchcheck's own thread gets the other cores, and its share of a core is printed too.
"""

import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

TENSORS = 10000  # In a burst.
WARM_UP = 4  # Bursts. A line's first call costs more than its later ones.
BURSTS = ["eager generation", "compiled training", "tensors", "eager generation beside a second stream"]


def workloads():
    import torch
    from pytorch_workloads import Workloads
    from transformers import LlamaConfig, LlamaForCausalLM

    work = Workloads()
    counts = [random.Random(each).randrange(1, 1 << 18) for each in range(100)]
    tiny = LlamaConfig(hidden_size=16, intermediate_size=16, num_attention_heads=2, num_hidden_layers=12, vocab_size=64)
    on_host = LlamaForCausalLM(tiny).eval()

    @torch.no_grad()
    def control():
        on_host(torch.ones(1, 4, dtype=torch.long))

    def train():
        for _ in range(8):
            work.train()

    def allocate():
        for _ in range(TENSORS // len(counts)):
            [work.tokens.new_empty(each) for each in counts]

    bursts = [lambda: work.generate(3), train, allocate, lambda: work.generate_beside_a_stream(3)]
    return bursts, control, torch.cuda.synchronize


def serve():
    bursts, control, wait = workloads()
    for line in sys.stdin:
        before = time.perf_counter()
        control()
        start = time.perf_counter()
        bursts[int(line)]()
        wait()
        end = time.perf_counter()
        control()
        print(end - start, start - before + time.perf_counter() - end, flush=True)


def run_burst(process, burst):
    print(burst, file=process.stdin, flush=True)
    return [float(each) for each in process.stdout.readline().split()]


def warm_up(processes, bursts):
    for process in processes:
        print(*bursts * WARM_UP, sep="\n", file=process.stdin, flush=True)
    for process in processes:
        for _ in bursts * WARM_UP:
            process.stdout.readline()


def threads_of(pid):
    """Those of its descendants too."""
    for thread in Path(f"/proc/{pid}/task").iterdir():
        yield thread
        for child in (thread / "children").read_text().split():
            yield from threads_of(child)


def is_ours(thread):
    return (thread / "comm").read_text() == "launchcheck\n" and thread.name != thread.parents[1].name


def pin(process):
    cores = sorted(os.sched_getaffinity(0))
    for thread in threads_of(process.pid):
        os.sched_setaffinity(int(thread.name), cores[:-2] or cores if is_ours(thread) else cores[-2:])


def our_seconds(processes):
    threads = [thread for process in processes for thread in threads_of(process.pid) if is_ours(thread)]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def measure(bare, watched, burst, rounds):
    times = {process: [] for process in bare + watched}
    order = random.Random(burst)
    began = our_seconds(watched)
    for _ in range(rounds):
        for process in order.sample([*times], len(times)):
            times[process].append(run_burst(process, burst))
    share = (our_seconds(watched) - began) / sum(seconds for process in watched for seconds, _ in times[process])
    scores = [[statistics.median(a / b for a, b in times[process]) for process in kind] for kind in (bare, watched)]
    cost = statistics.mean(scores[1]) / statistics.mean(scores[0]) - 1
    # Student's t, from 10 processes on.
    doubt = 2.1 * (sum(map(statistics.variance, scores)) / len(bare)) ** 0.5 / statistics.mean(scores[0])
    length = statistics.median(seconds for process in bare for seconds, _ in times[process])
    print(f"{BURSTS[burst]}: {cost:+.2%} ± {doubt:.2%} of {1e3 * length:.1f} ms, and {share:.0%} of another core")
    if BURSTS[burst] == "tensors":
        print(f"each tensor: {1e9 * cost * length / TENSORS:+.0f} ± {1e9 * doubt * length / TENSORS:.0f} ns")


def compare(tool, count=10, rounds=20):
    def start(*prefix):
        words = [*prefix, sys.executable, __file__, "--serve"]
        variables = {**os.environ, "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables)

    bare, watched = [start() for _ in range(count)], [start(tool, "run", "--quiet") for _ in range(count)]
    warm_up(bare[:1], [1])  # It fills the compiler's cache.
    # The second stream comes last, since it changes what launchcheck does from then on.
    for bursts in [0, 1, 2], [3]:
        warm_up(bare + watched, bursts)
        for process in bare + watched:
            pin(process)
        for burst in bursts:
            measure(bare, watched, burst, rounds)
    for process in bare + watched:
        process.stdin.close()
    for process in bare + watched:
        process.wait()


if sys.argv[1] == "--serve":
    serve()
else:
    compare(sys.argv[1], *map(int, sys.argv[2:]))
