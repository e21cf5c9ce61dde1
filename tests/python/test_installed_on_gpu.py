"""Mistakes in other people's kernels, on a real GPU of compute capability 9.0."""

import importlib.util
import json
import shutil
import sys
from pathlib import Path

import pytest
from running import ON_GPU, SAMPLES, built_app, launchcheck, verdicts

pytestmark = pytest.mark.gpu
NO_PTX = "-gencode=arch=compute_90,code=sm_90"


@pytest.fixture
def package():
    folder = Path("site-packages/kernels").absolute()
    folder.mkdir(parents=True)
    return folder


def first_finding_of_bug(*words):
    reports = {}
    for form in ["ok", "bug"]:
        print(launchcheck("run", "--output", "r.json", "--output", "-", *words, form, env=ON_GPU))
        reports[form] = json.loads(Path("r.json").read_text())
    assert verdicts(reports["ok"]) == []
    return reports["bug"]["findings"][0]


@pytest.mark.parametrize(
    ("name", "rule", "words"),
    [
        ("column_sums", "buffer-overrun", "writes byte 20 of the allocation of argument 1, which has 20"),
        ("store_rows", "misaligned-access", "writes 16 bytes at byte "),
    ],
)
def test_a_kernel_with_no_ptx(package, name, rule, words):
    app = built_app(package, (SAMPLES / "reported.cu").read_text(), NO_PTX, "app.cu", on_gpu=True, has_lines=False)
    finding = first_finding_of_bug("--gpu-checks=all", app, name)
    assert (finding["rule"], finding["kernel"]) == (rule, name)
    assert words in finding["message"] and "of argument 1" in finding["message"]


def test_an_overrun_that_ruins_the_next_kernels_indices_is_found_where_it_happens():
    app = built_app(Path.cwd(), (SAMPLES / "reported.cu").read_text(), "-arch=sm_90", "app.cu", on_gpu=True)
    finding = first_finding_of_bug(app, "fill_worlds")
    assert (finding["rule"], finding["kernel"]) == ("buffer-overrun", "fill_worlds")


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="there is no Triton")
@pytest.mark.parametrize(
    ("name", "options", "rule", "words"),
    [
        ("large_ids", ["--gpu-checks=all"], "buffer-overrun", "reads byte 24576 of the storage of `table`"),
        ("wild_id", ["--gpu-checks=all"], "buffer-overrun", "reads byte 10995116"),
        ("freed_member", ["--gpu-checks=all"], "bad-pointer", "of a freed tensor of 512 bytes"),
        ("tall_grid", [], "grid-dimension", "65600"),
    ],
)
def test_a_triton_kernel(package, name, options, rule, words):
    script = shutil.copy(SAMPLES / "installed_triton.py", package)
    finding = first_finding_of_bug(*options, sys.executable, script, name)
    assert finding["rule"] == rule
    assert words in finding["message"]
