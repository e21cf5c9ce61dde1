"""A PyTorch suite in which one test indexes out of range, and does not wait for it."""

import pytest
import torch


def test_guilty():
    torch.zeros(10, device="cuda")[torch.tensor([10], device="cuda")]


@pytest.mark.parametrize("turn", range(12))
def test_later(turn):
    assert torch.ones(4, device="cuda").sum().item() == 4
