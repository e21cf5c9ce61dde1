"""pytorch_cost.py LAUNCHCHECK [PROCESSES] [ROUNDS]: what it costs PyTorch, with a 95% confidence interval.

Two runs of one program differ by more than the cost. So PROCESSES bare ones and as many watched ones are alive at once,
on the same two cores. In each round they all do one short burst, in a random order. A process's score is its median
time against that of its rounds, and the interval comes from how the processes of each kind differ. Each needs 3 GB.
"""

import functools
import os
import random
import statistics
import subprocess
import sys
import time

TENSORS = 10000  # In a burst.


def workloads():
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    with torch.device("cuda"):
        sizes = dict(hidden_size=768, intermediate_size=2048, num_attention_heads=12, num_key_value_heads=4)
        llama = LlamaForCausalLM(LlamaConfig(num_hidden_layers=12, **sizes)).half().eval()
        prompt = torch.randint(32000, (1, 32))
        layers = [(torch.nn.LayerNorm(256), torch.nn.Linear(256, 256), torch.nn.GELU()) for _ in range(8)]
        model = torch.nn.Sequential(torch.nn.Embedding(1000, 256), *(each for layer in layers for each in layer))
        tokens = torch.randint(256, (512,))
    optimiser = torch.optim.AdamW(model.parameters())
    loss = torch.compile(lambda: torch.nn.functional.cross_entropy(model(tokens), tokens))
    counts = [random.Random(each).randrange(1, 1 << 18) for each in range(100)]

    def generate():
        llama.generate(prompt, max_new_tokens=3, min_new_tokens=3, do_sample=True, pad_token_id=0)

    def train():
        for _ in range(8):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()

    def allocate():
        for _ in range(TENSORS // len(counts)):
            [tokens.new_empty(each) for each in counts]

    @functools.cache
    def second_stream():
        return torch.cuda.Stream()

    def generate_beside_a_stream():
        with torch.cuda.stream(second_stream()):
            tokens.sum()
        generate()

    bursts = {
        "eager generation": generate,
        "compiled training": train,
        "tensors": allocate,
        "eager generation beside a second stream": generate_beside_a_stream,
    }
    return bursts, torch.cuda.synchronize


def serve():
    bursts, wait = workloads()
    # The last one is left out, since its stream would change what launchcheck does in the others.
    for burst in [*bursts.values()][:-1] * 5:
        burst()
    wait()
    print(",".join(bursts), flush=True)
    for name in sys.stdin:
        start = time.perf_counter()
        bursts[name.strip()]()
        wait()
        print(time.perf_counter() - start, flush=True)


def seconds(process, name):
    print(name, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def pin(pid):
    for child in open(f"/proc/{pid}/task/{pid}/children").read().split():
        pin(int(child))
    for thread in os.listdir(f"/proc/{pid}/task"):
        os.sched_setaffinity(int(thread), sorted(os.sched_getaffinity(0))[-2:])


def compare(tool, count=20, rounds=12):
    def start(prefix):
        words = [*prefix, sys.executable, __file__, "--serve"]
        variables = {**os.environ, "PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=variables)

    start([]).communicate("")  # It fills the compiler's cache.
    kinds = {"bare": [], "watched": [tool, "run", "--quiet"]}
    processes = {start(prefix): kind for _ in range(count) for kind, prefix in kinds.items()}
    for process in processes:
        names = process.stdout.readline().strip().split(",")
        pin(process.pid)
    order = random.Random(0)
    for name in names:
        times = [
            {each: seconds(each, name) for each in order.sample([*processes], len(processes))} for _ in range(rounds)
        ]
        typical = [statistics.median(each.values()) for each in times]
        scores = {kind: [] for kind in kinds}
        for process, kind in processes.items():
            scores[kind].append(statistics.median(each[process] / typical[i] for i, each in enumerate(times)))
        bare = statistics.mean(scores["bare"])
        burst = bare * statistics.median(typical)
        cost = statistics.mean(scores["watched"]) / bare - 1
        doubt = (
            2.1 * (sum(map(statistics.variance, scores.values())) / count) ** 0.5
        )  # Student's t, from 10 processes on.
        print(f"{name}: {cost:+.2%} ± {doubt:.2%} of {1e3 * burst:.1f} ms", flush=True)
        if name == "tensors":
            print(f"each tensor: {1e9 * cost * burst / TENSORS:+.0f} ± {1e9 * doubt * burst / TENSORS:.0f} ns")
    for process in processes:
        process.stdin.close()
    for process in processes:
        process.wait()


if sys.argv[1] == "--serve":
    serve()
else:
    compare(sys.argv[1], *map(int, sys.argv[2:]))
