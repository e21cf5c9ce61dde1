"""training.py LAUNCHCHECK [PAIRS]: how much longer a short PyTorch training takes under it, from start to end."""

import statistics
import subprocess
import sys
import time


def train():
    import torch

    layer = torch.nn.TransformerEncoderLayer(256, 8, batch_first=True)
    model = torch.nn.Sequential(torch.nn.Embedding(1000, 256), torch.nn.TransformerEncoder(layer, 4)).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    for step in range(300):
        tokens = torch.randint(1000, (16, 32 + step % 7 * 16), device="cuda")
        loss = torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten() % 256)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    loss.item()


def seconds(prefix):
    start = time.perf_counter()
    subprocess.run([*prefix, sys.executable, __file__], check=True)
    return time.perf_counter() - start


def compare(tool, pairs):
    seconds([])  # It fills the file cache.
    ratios = []
    for pair in range(pairs):
        order = [(), (tool, "run")][:: 1 if pair % 2 else -1]
        times = {prefix: seconds(prefix) for prefix in order}
        ratios.append(times[tool, "run"] / times[()])
        print(f"bare {times[()]:.2f} s, {ratios[-1]:.3f} times", flush=True)
    print(f"median {statistics.median(ratios):.3f} times")


if len(sys.argv) > 1:
    compare(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 9)
else:
    train()
