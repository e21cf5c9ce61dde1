"""--verbose says why a launch was seen or was not."""

import re

from running import DEMO, FILES, PRELOAD, execute, launchcheck, program


def log_of(*words, **options):
    result = launchcheck("run", "--verbose", "--quiet", *words, **options)
    lines = [re.fullmatch(r"launchcheck\[\d+\] [\d:.]{12}: (.*)", line) for line in result.stderr.splitlines()]
    assert any(lines), result.stderr
    return "\n".join(line[1] for line in lines if line)


def test_it_names_the_driver_the_layer_the_images_and_the_dry_runs():
    log = log_of(program("changes"), "node_runs")
    assert re.search(r"^starting \S+/changes with LD_PRELOAD=\S+/liblaunchcheck.so", log, re.M)
    assert re.search(r"^driver: \S+/fake/driver/libcuda.so.1, for CUDA 13.0$", log, re.M)
    assert re.search(r"^image: \d+ bytes from \S+/changes has no machine code, and PTX for compute_75$", log, re.M)
    assert "kernel: fill is first seen on GPU 0, Fake H100 (sm_90)" in log
    assert "dry run: fill with grid (1, 1, 1), block (64, 1, 1) gave 1 finding" in log
    assert re.search(
        r"^layer: cuLaunchKernel is imported by \S+/demo, and passed on to \S+/libcuda.so.1$", log_of(DEMO), re.M
    )


def test_it_says_which_launch_was_not_followed_and_why():
    log = log_of(program("launch_typed"), FILES / "images/fixes.fatbin", "_Z9uncheckedPfi", "4", "256", 0, "4096,1000")
    assert "unchecked(float*, int) was not followed to its end: an argument points into no known buffer" in log
    assert "not followed" not in log_of(program("changes"), "node_runs")


def test_it_says_why_a_kernel_had_no_dry_run():
    assert "dry run: none for fill: its image is not at hand" in log_of(program("changes"), "overwritten")
    log = log_of(program("launch_typed"), FILES / "images/wrong_bare.cubin", "cells", "1", "32", 0, "buffer:4096,1,1")
    assert "has machine code for sm_90, and no PTX" in log
    assert "dry run: none for cells: we found no PTX of its code for sm_90" in log


def test_it_names_each_runtime_and_whether_cupti_was_opened_for_it():
    old = log_of(program("fake_static_12"), "product")
    assert re.search(r"^runtime: one for CUDA 12 in \S+/fake_static_12, which refuses .* and needs CUPTI$", old, re.M)
    assert re.search(r"^layer: CUPTI is open, through \S+/fake/cupti/libcupti.so.13$", old, re.M)
    assert "layer: cuLaunchKernel is handed out by cuGetProcAddress" in old
    assert "layer: CUPTI is shut, since --cupti is off" in log_of(
        "--cupti", "off", program("fake_static_12"), "product"
    )
    shared = log_of(program("fake_shared_13"), "product")
    assert re.search(r"^runtime: shared, \S+/libcudart.so.13$", shared, re.M)
    assert "CUPTI is" not in shared


def test_it_says_that_a_process_never_called_cuda_or_could_not_start_it():
    assert "true ends, and no call of its to CUDA was intercepted; it has no libcuda.so.1 loaded" in log_of("true")
    assert "driver: cuInit returned CUDA_ERROR_NO_DEVICE" in log_of(DEMO, env={"FAKE_CUDA_NO_GPU": 1})


def test_the_variable_does_the_same_for_a_bare_preload():
    assert "driver: " in execute(DEMO, env=PRELOAD | {"LAUNCHCHECK_VERBOSE": 1}).stderr
    assert "launchcheck[" not in execute(DEMO, env=PRELOAD | {"LAUNCHCHECK_VERBOSE": 0}).stderr


def test_a_program_keeps_its_own_spdlog():
    result = launchcheck("run", "--verbose", program("own_logger"))
    assert result.stdout == execute(program("own_logger")).stdout
    assert "driver: " in result.stderr
    assert "spdlog" not in execute("nm", "--dynamic", PRELOAD["LD_PRELOAD"]).stdout
