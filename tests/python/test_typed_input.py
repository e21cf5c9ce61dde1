"""What people type and paste: sizes, the names of GPUs, listings, and files in the wrong form."""

import gzip
import json
from pathlib import Path

import pytest
from running import DEMO, FILES, assert_refused, launchcheck

LISTING = """CUDA Capability Major/Minor version number: 8.6
Maximum number of threads per block: {}
Total amount of shared memory per block: {}
Supports Cooperative Kernel Launch: {}
"""
ONE_TOO_MANY = ["--grid", 4, "--block", 256, "--binary", FILES / "images/wrong.fatbin", "--kernel", "one_too_many"]


def answer(*words):
    result = launchcheck(*words, "--format", "json")
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def check(*words):
    return answer("check", "--device", "sm_90", *words)


@pytest.mark.parametrize(
    "block", ["dim3(33,32)", "dim3 {33, 32}", "{33,32}", "33X32", "33 × 32", "(1056,)", "[33, 32,]"]
)
def test_a_size_may_be_written_as_in_a_program(block):
    assert check("--grid", 1, "--block", block)["findings"][0]["value"] == 1056


def test_a_size_with_two_readings_names_both():
    assert_refused(
        launchcheck("check", "--device", "t4", "--grid", "0x400", "--block", 1), "1024 in hexadecimal, or 0 by 400"
    )
    assert check("--grid", 1, "--block", "65,536")["findings"][0]["value"] == 65 * 536


@pytest.mark.parametrize(
    ("typed", "count"),
    [
        ("480kb", 491520),
        ("480 KiB", 491520),
        ("4M", 4 << 20),
        ("1gb", 1 << 30),
        ("300000 bytes", 300000),
        ("0x4000B", 0x4000B),
    ],
)
def test_bytes_may_have_a_unit(typed, count):
    assert check("--grid", 1, "--block", 1, "--shared", typed)["findings"][0]["value"] == count


def test_an_argument_is_never_silently_unknown():
    assert check(*ONE_TOO_MANY, "--args", "buffer:4M,1000")["coverage"][0]["checked"] == "followed"
    for typed, reason in [("buffer:4000,2e3", "write 2000 or 2000.0"), ("buffer:0,1", "for a null pointer, write 0")]:
        assert_refused(launchcheck("check", "--device", "sm_90", *ONE_TOO_MANY, "--args", typed), reason)
    for fraction in ("1e-5", "2e3f", "2.0e3", "1e30"):
        assert check(*ONE_TOO_MANY, "--args", f"buffer:4000,{fraction}")["findings"] == []


@pytest.mark.parametrize(
    ("name", "capability", "multiprocessors"),
    [
        ("h100", "9.0", None),
        ("l40", "8.9", 142),
        ("gb10", "12.1", 48),
        ("4090", "8.9", 128),
        ("RTX 3060 Ti", "8.6", 38),
        ("NVIDIA A100-SXM4-80GB", "8.0", 108),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "8.0", None),
        ("NVIDIA A10-4Q", "8.6", None),
        ("Tesla V100-SXM2-16GB", "7.0", 80),
        ("NVIDIA GeForce RTX 3080", "8.6", None),
        ("rtx-3080", "8.6", 68),
        ("NVIDIA GeForce RTX 4060 Laptop GPU", "8.9", 24),
        ("GeForce GTX 1080 with Max-Q Design", "6.1", 20),
        ("a6000", "8.6", 84),
        ("NVIDIA B300 SXM6 AC", "10.3", 148),
        ("Orin (nvgpu)", "8.7", None),
        ("jetson-orin-nano", "8.7", None),
        ("sm_88", "8.8", None),
        ("sm_101a", "10.1", None),
        ("sm_107", "10.7", None),
    ],
)
def test_a_gpu_is_known_by_its_names(name, capability, multiprocessors):
    (device,) = answer("device", name)["devices"]
    assert (device["compute_capability"], device.get("multiprocessors")) == (capability, multiprocessors)


def test_with_an_open_number_of_multiprocessors_all_the_rest_is_judged():
    report = answer("check", "--device", "h100", "--grid", 999, "--block", 64, "--cooperative", "--shared", "60K")
    assert [each["rule"] for each in report["findings"]] == ["shared-opt-in"]
    assert any("number of multiprocessors" in each for each in report["summary"]["blind_spots"])


@pytest.mark.parametrize(
    "values",
    [
        ("\x1b[32m1024\x1b[0m", "\x1b[1;32m49152\x1b[m bytes", "Yes\x1b[0m"),
        ("^[[32m1024^[[0m", "[32m49152[0m", "\\033[01;32mYes\\033[0m"),
        ("\x1b[01;31m\x1b[K1024\x1b[m\x1b[K", "49152 [bytes]", "Yes (not under MPS)"),
        ("1.024", "49.152 bytes (48 KB)", "true"),
        ("1 024", "49\u202f152", "1"),
        ("1,024", "48.000 KB", "yes"),
    ],
    ids=range(6),
)
def test_a_listing_reads_the_same_in_colour_and_in_any_locale(values):
    Path("listing").write_text(LISTING.format(*values))
    (device,) = answer("device", "listing")["devices"]
    expected = {"max_threads_per_block": 1024, "shared_per_block": 49152, "cooperative_launch": True}
    assert (expected.items() <= device.items(), set(expected) & set(device["from_architecture"])) == (True, set())


@pytest.mark.parametrize("prefix", ["2026-01-02T10:11:12.1234567Z ", "app-1  | ", "[rank0]: ", "3: "])
def test_a_listing_reads_the_same_inside_a_jobs_log(prefix):
    lines = ('Device 1: "Tesla T4"\n' + LISTING.format(1024, 49152, "Yes")).splitlines(keepends=True)
    Path("plain").write_text("".join(lines))
    Path("logged").write_text("".join(prefix + line for line in lines))
    assert answer("device", "logged") == answer("device", "plain")


def test_a_log_from_a_web_page_may_have_no_break_spaces():
    log = "CUDA error: out of memory\nout of resource: shared memory, Required: 131072, Hardware limit: 101376.\n"
    Path("log").write_text(log.replace(" ", "\u00a0"), "utf-8")
    found = answer("explain", "log")
    assert (found["errors"][0]["code"], found["findings"][0]["value"]) == (2, 131072)


def test_a_file_in_the_wrong_form_is_told_so():
    launchcheck("run", "--output", "r.json", DEMO)
    texts = {
        "report": Path("r.json").read_text(),
        "inspect": (FILES / "images/tensors.ptx").read_text(),
        "device": json.dumps(answer("device", "t4")),
        "explain": "CUDA error: out of memory\n",
    }
    for command, text in texts.items():
        Path("packed").write_bytes(gzip.compress(text.encode()))
        assert_refused(launchcheck(command, "packed"), "packed: it is compressed by gzip")
        Path("wide").write_text(text, "utf-16")
        if command != "explain":
            assert_refused(launchcheck(command, "wide"), "wide: it is UTF-16")
    assert answer("explain", "wide")["errors"][0]["code"] == 2
    assert_refused(launchcheck("explain", "wide", "r.json"), "one file at a time")


def test_no_name_can_begin_a_command_of_github():
    name = "::error::x"
    Path(name).symlink_to(FILES / "images/limits.cubin")
    Path("gpu.json").write_text(json.dumps(answer("device", "t4")).replace("Tesla T4", "\u00a0" + name))
    for words in (["inspect", name, "--device", "gpu.json"], ["device", "gpu.json"], ["device", "gpu.json", "l4"]):
        lines = launchcheck(*words).stdout.splitlines()
        assert any("error::x" in line for line in lines) and not any(line.strip().startswith("::") for line in lines)


def test_a_switch_with_a_bad_value_names_those_that_it_takes():
    assert_refused(
        launchcheck("run", "--gpu-checks=maybe", "true"), "--gpu-checks takes all, 1 or 0, or on or off, not 'maybe'"
    )


@pytest.mark.parametrize("time", ["60", "60s", "1m", "1h"])
def test_a_timeout_may_have_a_unit(time):
    assert launchcheck("run", "--hang-timeout", time, "true").returncode == 0
