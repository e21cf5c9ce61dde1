"""A suite for `pytest --launchcheck`. Each name ends in the outcome that its test should have."""

import os
import subprocess
import sys
import unittest

import kernels
import pytest


@pytest.mark.parametrize("turn", range(6))
def test_the_same_mistake_failed(turn):
    kernels.launch(2000)


@pytest.mark.parametrize("turn", range(6))
def test_a_good_launch_passed(turn):
    kernels.work()


def test_in_a_child_process_failed():
    subprocess.run([sys.executable, "-c", "import kernels; kernels.launch(0)"], cwd=os.path.dirname(__file__))


@pytest.mark.launchcheck_expect("block-threads")
def test_as_expected_passed():
    assert kernels.launch(2000) != 0


@pytest.mark.launchcheck_expect("block-threads")
def test_expected_in_vain_failed():
    kernels.work()


@pytest.mark.launchcheck_expect("block-threads")
def test_another_than_expected_failed():
    kernels.launch(2000)
    kernels.launch(0)


@pytest.mark.xfail
def test_known_to_be_wrong_skipped():
    kernels.launch(2000)


def test_skipping_afterwards_failed():
    kernels.launch(2000)
    pytest.skip()


@pytest.fixture
def bad_fixture():
    kernels.launch(2000)


def test_in_a_fixture_error(bad_fixture):
    pass


class TestCase(unittest.TestCase):
    def test_of_unittest_failed(self):
        kernels.launch(2000)
