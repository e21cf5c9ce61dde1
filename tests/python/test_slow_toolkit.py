"""The newest toolkit on PyPI. These fail when NVIDIA adds something that launchcheck should know."""

import json
import re
import sys
from pathlib import Path

import pytest
from running import BUILD, REPOSITORY, launchcheck, succeed, watched
from toolkit import unhandled

KERNEL = REPOSITORY / "tests/data/toolkits/kernel.cu"


@pytest.fixture(scope="module")
def newest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toolkit")
    packages = ["nvidia-cuda-nvcc", "nvidia-cuda-runtime", "nvidia-cuda-crt", "nvidia-nvvm"]
    succeed(sys.executable, "-m", "pip", "install", "--quiet", "--target", folder, *packages, timeout=900)
    return max(folder.glob("nvidia/cu[0-9]*"))


def version_of(toolkit):
    return int(re.search(r"#define CUDA_VERSION (\d+)", (toolkit / "include/cuda.h").read_text())[1])


def test_each_call_attribute_and_error_is_handled_or_harmless(newest):
    assert sorted(unhandled(newest / "include")) == []


def test_what_it_compiles_for_each_architecture_is_known_and_read(newest):
    targets = succeed(newest / "bin/nvcc", "--list-gpu-code").split()
    flags = [f"-gencode=arch=compute_{each[3:]},code=[{each},compute_{each[3:]}]" for each in targets]
    for packing in ([], ["--concat"], ["--concat", "-lineinfo", "--compress-mode=speed"]):
        succeed(newest / "bin/nvcc", "-fatbin", *packing, *flags, KERNEL, "-o", "k.fatbin")
        for target in targets:
            launch = ["--grid", 4, "--block", 256, "--binary", "k.fatbin", "--args", "buffer:4000", "--format", "json"]
            report = json.loads(launchcheck("check", "--device", target, *launch).stdout)
            assert ([each["rule"] for each in report["findings"]], report["summary"]["blind_spots"]) == (
                ["buffer-overrun"],
                [],
            )


def test_the_ptx_that_its_driver_takes_is_known(newest):
    succeed(newest / "bin/nvcc", "-ptx", KERNEL, "-o", "k.ptx")
    profile = launchcheck("device", "0", "--format", "json", env={"FAKE_CUDA_VERSION": version_of(newest)})
    assert f".version {json.loads(profile.stdout)['devices'][0]['driver']['newest_ptx']}\n" in Path("k.ptx").read_text()


def test_occupancy_agrees_with_its_calculator(newest):
    libraries = [BUILD / f"lib/liblaunchcheck_{each}.a" for each in ("limits", "devices", "json", "errors", "model")]
    flags = ["-std=c++20", "-DDOCTEST_CONFIG_IMPLEMENT_WITH_MAIN", f"-I{newest}/include", f"-I{REPOSITORY}/lib"]
    succeed("g++", *flags, REPOSITORY / "tests/limits/occupancy_test.cpp", *libraries, "-Wl,--gc-sections")
    assert "SUCCESS" in succeed("./a.out")


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_its_runtime_leaves_no_blind_spot(newest, runtime):
    """It looks up all of its calls. It cannot go on to launch: for that it needs the real driver's private tables."""
    Path("main.cpp").write_text("#include <cuda_runtime_api.h>\nint main() { int n; cudaGetDeviceCount(&n); }\n")
    library = max(newest.glob("lib/libcudart_static.a" if runtime == "static" else "lib/libcudart.so.*"))
    succeed("g++", "main.cpp", f"-I{newest}/include", library, f"-Wl,-rpath,{library.parent},--disable-new-dtags")
    result = launchcheck("run", "--verbose", "./a.out", env={"FAKE_CUDA_VERSION": version_of(newest)})
    assert "cuLaunchKernelEx is handed out by cuGetProcAddress" in result.stderr
    assert watched("./a.out", env={"FAKE_CUDA_VERSION": version_of(newest)})[1]["summary"]["blind_spots"] == []
