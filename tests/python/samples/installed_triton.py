"""installed_triton.py CASE bug|ok: a library's Triton kernels. The tests copy this file into a site-packages."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def gather_rows(table, ids, out, N: tl.constexpr):
    row = tl.program_id(0) + tl.program_id(1) * tl.num_programs(0)
    columns = tl.arange(0, N)
    tl.store(out + row * N + columns, tl.load(table + tl.load(ids + row) * N + columns))


def gather(ids, grid):
    table, out = torch.ones(48, 128, device="cuda"), torch.empty(len(ids), 128, device="cuda")
    gather_rows[grid](table, ids.cuda(), out, 128)


def large_ids(bug):
    gather(torch.arange(96) % (96 if bug else 48), (96,))


def wild_id(bug):
    gather(torch.tensor([0, 1, 1 << 31 if bug else 2]), (3,))


def tall_grid(bug):
    gather(torch.zeros(2 * 65600, dtype=torch.int64), (2, 65600) if bug else (65600, 2))


@triton.jit
def add_one(addresses, N: tl.constexpr):
    pointers = tl.load(addresses + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, N)
    tl.store(pointers, tl.load(pointers) + 1)


def freed_member(bug):
    members = [torch.ones(128, device="cuda") for _ in range(3)]
    addresses = torch.tensor([each.data_ptr() for each in members], device="cuda")
    if bug:
        del members[1]
    add_one[(3,)](addresses, 128)


globals()[sys.argv[1]](sys.argv[2] == "bug")
torch.cuda.synchronize()
