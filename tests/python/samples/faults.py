"""A suite in which one test costs its process the context."""

import kernels
import pytest


def test_before():
    kernels.work()


def test_guilty():
    kernels.fault()


@pytest.mark.parametrize("turn", range(16))
def test_later(turn):
    kernels.work()


def test_with_no_gpu():
    assert kernels.PTX
