"""A harness that judges launches of Triton kernels. It prints what each region has found and left unchecked."""

import json
import sys

import launchcheck

launchcheck.enable("--quiet", "--fail-on", "never", *sys.argv[1:])

import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402


@triton.jit
def fill(out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, 1.0, i < n)  # @store


@triton.jit
def gather(table, ids, out, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(table + tl.load(ids + i)))  # @gather


def tell(findings):
    print(findings, file=sys.stderr)
    found = sorted({(each.rule, each.gpu_location and each.gpu_location.line) for each in findings})
    print(json.dumps([found, [gap.cause for gap in findings.gaps if not gap.only_races], findings.passed]))


x, out = torch.zeros(1001, device="cuda"), torch.zeros(128, device="cuda")
good_ids, bad_ids = torch.arange(128, device="cuda"), torch.arange(128, device="cuda") + 874

for n, ids in [(1002, bad_ids), (1001, good_ids)] * 12:
    with launchcheck.watch() as findings:
        fill[(1,)](x, n, 1024)
    tell(findings)
    with launchcheck.watch() as findings:
        gather[(1,)](x, ids, out, 128)
    tell(findings)

fresh = torch.empty(1001, device="cuda")
with launchcheck.watch() as findings:
    with launchcheck.paused():
        fill[(1,)](fresh, 1002, 1024)
    gather[(1,)](fresh, good_ids, out, 128)
tell(findings)
