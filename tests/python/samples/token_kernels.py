"""Tests of an embedding kernel, two of which give it a token past its table."""

import torch
import triton
import triton.language as tl


@triton.jit
def embed(table, tokens, out, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    token = tl.load(tokens + tl.program_id(0))
    row = tl.load(table + token * WIDTH + columns)  # @load
    tl.store(out + tl.program_id(0) * WIDTH + columns, row)


def embedded(table, tokens):
    out = torch.empty(len(tokens), 64, device="cuda")
    embed[(len(tokens),)](table, tokens, out, 64)
    return out


def test_good_tokens():
    table, tokens = torch.randn(64, 64, device="cuda"), torch.arange(64, device="cuda")
    assert torch.equal(embedded(table, tokens), table)


def test_stale_token():
    embedded(torch.randn(64, 64, device="cuda"), torch.tensor([1, 100, 2], device="cuda"))


def test_stale_token_in_a_replay():
    table, tokens = torch.randn(64, 64, device="cuda"), torch.arange(16, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = embedded(table * 2, tokens) / 2
    graph.replay()
    assert torch.equal(out, table[:16])
    tokens[3] = 100
    graph.replay()


def test_the_gpu_still_works():
    test_good_tokens()
