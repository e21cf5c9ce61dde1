"""`inspect` on wheels and folders, and on what other toolkits write."""

import json
import random
import shutil
import struct
import zipfile
from pathlib import Path

import pytest
from running import FILES, TOOL, assert_refused, configured, launchcheck, program, succeed

IMAGES = FILES / "images"
TOOLKITS = FILES / "data/toolkits"
LIBRARY = program("plugin_13.so")  # It has code for sm_75, with PTX.


def inspect(*words):
    result = launchcheck("inspect", "--format", "json", *words)
    assert result.stdout, result.stderr
    return result.returncode, json.loads(result.stdout)


def verdicts(path, *devices):
    answer = inspect(path, *(word for each in devices for word in ("--device", each)))[1]
    return [each["runs"] for each in answer["files"][0]["devices"]]


def make_wheel(path, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as wheel:
        wheel.writestr("app/", "")
        wheel.writestr("app/__init__.py", "")
        wheel.write(LIBRARY, "app/_C.so")
        wheel.write(program("libwrapper.so"), "app.libs/libhost.so.1")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
@pytest.mark.parametrize("zip64_from", [zipfile.ZIP64_LIMIT, 100])
def test_a_wheel_is_judged_by_its_libraries(method, zip64_from, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    make_wheel("app.whl", method)
    status, answer = inspect("app.whl", "--device", "t4")
    assert (status, [each["path"] for each in answer["files"]]) == (0, ["app.whl/app/_C.so"])
    assert inspect("app.whl", "--device", "v100")[0] == 1
    assert len(inspect("app.whl")[1]["kernels"]) == len(inspect(LIBRARY)[1]["kernels"]) > 0


def test_a_folder_is_searched_with_its_wheels_and_each_library_counts_once():
    Path("dist/lib").mkdir(parents=True)
    make_wheel("dist/app.whl")
    shutil.copy(LIBRARY, "dist/lib/libapp.so")
    Path("dist/lib/libapp.so.1").symlink_to("libapp.so")
    Path("dist/lib/loop").symlink_to("..")
    Path("dist/notes.txt").write_text("Not code.")
    status, answer = inspect("dist", "--device", "t4")
    assert (status, [each["path"] for each in answer["files"]]) == (0, ["dist/app.whl/app/_C.so", "dist/lib/libapp.so"])


def test_a_file_with_no_cuda_code_is_answered_unless_there_is_nothing_else():
    result = launchcheck("inspect", TOOL, LIBRARY, "--device", "t4")
    assert (result.returncode, f"{TOOL}: no CUDA code" in result.stdout) == (0, True)
    Path("empty").mkdir()
    assert_refused(launchcheck("inspect", TOOL, "--device", "t4"), "it holds no CUDA code")
    assert_refused(launchcheck("inspect", "empty", "--device", "t4"), "no file there holds CUDA code")


def test_a_damaged_wheel_is_refused_or_answered_and_never_crashes():
    make_wheel("app.whl")
    whole = Path("app.whl").read_bytes()
    Path("app.whl").write_bytes(whole[: len(whole) // 2])
    assert_refused(launchcheck("inspect", "app.whl"), "cut short")
    chance = random.Random(1)
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.choice([chance.randrange(300), -chance.randrange(1, 300)])] = chance.randrange(256)
        Path("app.whl").write_bytes(damaged)
        assert launchcheck("inspect", "app.whl", timeout=20).returncode in (0, 2)


def test_very_many_kernels_are_summed_up_in_text_unless_they_are_asked_for():
    Path("many.ptx").write_text(
        ".version 8.0\n.target sm_80\n" + "".join(f".entry k{i}() {{ ret; }}\n" for i in range(201))
    )
    assert launchcheck("inspect", "many.ptx").stdout.splitlines()[2].split()[:2] == ["compute_80", "201"]
    assert launchcheck("inspect", "many.ptx", "--kernel", "*").stdout.count("compute_80") == 202
    assert len(inspect("many.ptx")[1]["kernels"]) == 201


def test_concatenated_entries_are_read():
    path = TOOLKITS / "concatenated.fatbin"
    listed = sorted((each["architecture"], each["launch_bounds"]) for each in inspect(path)[1]["kernels"])
    assert listed == [(f"sm_{each}", 256) for each in (100, 120, 80, 90)]
    assert verdicts(path, "sm_75", "sm_86", "sm_90", "sm_110", "sm_121") == ["no", "native", "native", "jit", "native"]
    checked = launchcheck(
        "check", "--device", "sm_90", "--grid", 4, "--block", 256, "--binary", path, "--args", "buffer:4000"
    )
    assert "error[buffer-overrun]" in checked.stdout


def test_tile_ir_runs_by_jit_and_an_unknown_kind_is_a_blind_spot():
    tile = TOOLKITS / "tile.fatbin"
    assert (verdicts(tile, "b200", "sm_120"), "Tile IR for sm_100" in launchcheck("inspect", tile).stdout) == (
        ["jit"] * 2,
        True,
    )
    Path("later.fatbin").write_bytes(tile.read_bytes()[:16] + b"\0\4" + tile.read_bytes()[18:])
    assert verdicts("later.fatbin", "b200") == ["unknown"]
    result = launchcheck("inspect", "later.fatbin", "--device", "b200", "--format", "github")
    assert (result.returncode, "blind spot" in result.stdout, "no-kernel-image" in result.stdout) == (0, True, False)


def test_an_object_with_only_lto_ir_is_named():
    assert "LTO-IR for sm_90" in launchcheck("inspect", IMAGES / "calls_lto.fatbin").stdout
    launch = ["check", "--device", "sm_90", "--grid", 1, "--block", 1]
    assert_refused(launchcheck(*launch, "--binary", IMAGES / "calls_lto.fatbin"), "it holds LTO-IR for sm_90")


def test_a_kernel_that_is_not_linked_yet_has_no_known_needs():
    launch = ["check", "--device", "sm_90", "--grid", 1, "--block", 1024, "--require-no-blind-spots"]
    result = launchcheck(*launch, "--binary", IMAGES / "calls_unlinked.fatbin")
    assert (result.returncode, "register" in result.stdout.partition("blind spot")[2]) == (1, True)
    assert not {"registers", "largest_block"} & set(inspect(IMAGES / "calls_unlinked.fatbin")[1]["kernels"][0])


def test_cuda_12_marks_a_cubin_for_one_architecture_in_its_flags():
    assert verdicts(TOOLKITS / "sm_100a.cubin", "sm_100", "sm_103") == ["native", "no"]


def test_no_machine_code_moves_to_or_from_a_jetson():
    assert verdicts(IMAGES / "limits_sm_80.cubin", "sm_86", "orin", "sm_89") == ["native", "no", "native"]
    assert verdicts(IMAGES / "limits.fatbin", "orin") == ["jit"]
    fatbin = bytearray((IMAGES / "other_devices.fatbin").read_bytes())
    struct.pack_into("I", fatbin, 16 + 28, 87)  # The first entry's architecture.
    Path("orin.fatbin").write_bytes(fatbin)
    assert verdicts("orin.fatbin", "orin", "sm_89") == ["native", "no"]
    assert "a Tegra" in launchcheck("inspect", "orin.fatbin", "--device", "sm_89").stdout


@pytest.mark.parametrize(
    ("device", "advice"), [("v100", "needs CUDA 12 or older"), ("k80", "needs CUDA 11 or older"), ("t4", None)]
)
def test_the_fix_for_an_old_gpu_names_the_toolkit_that_it_needs(device, advice):
    fix = inspect(IMAGES / "limits.cubin", "--device", device)[1]["findings"][0]["fix"]["text"]
    assert advice in fix if advice else "needs CUDA" not in fix


def test_a_stack_that_is_recorded_twice_counts_once():
    cubin = (IMAGES / "limits.cubin").read_bytes()
    stacks = {each["symbol"]: each["local"] for each in inspect(IMAGES / "limits.cubin")[1]["kernels"]}
    frame_size, stack_size = b"\4\x11\x08\0", b"\4\x12\x08\0"
    Path("twice.cubin").write_bytes(cubin.replace(frame_size, stack_size))
    assert frame_size in cubin and any(stacks.values())
    assert {each["symbol"]: each["local"] for each in inspect("twice.cubin")[1]["kernels"]} == stacks


def test_a_library_with_kernels_that_a_device_lacks_is_a_warning():
    for name, kernel, architecture in ("a", "one", 75), ("b", "two", 90), ("c", "one", 90):
        Path(f"{name}.cu").write_text(f'extern "C" __global__ void {kernel}(int* x) {{ *x = 1; }}')
        code = f"-gencode=arch=compute_{architecture},code=sm_{architecture}"
        succeed(configured("NVCC"), "-fatbin", code, f"{name}.cu")
    for other in "bc":
        Path(f"a{other}.fatbin").write_bytes(Path("a.fatbin").read_bytes() + Path(f"{other}.fatbin").read_bytes())
    status, answer = inspect("ab.fatbin", "--device", "t4")
    (finding,) = answer["findings"]
    assert (status, finding["severity"], "such as two" in finding["notes"][-1]) == (0, "warning", True)
    assert inspect("ab.fatbin", "--device", "t4", "--fail-on", "warning")[0] == 1
    assert "no-kernel-image" in launchcheck("inspect", "ab.fatbin", "--device", "t4", "--format", "junit").stdout
    assert inspect("ac.fatbin", "--device", "t4")[1]["findings"] == []


def test_what_a_folder_hides_is_followed_or_named():
    Path("dist").mkdir()
    Path("elsewhere").mkdir()
    shutil.copy(LIBRARY, "elsewhere/libapp.so")
    Path("dist/linked").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../dist")
    Path("dist/notes.so.txt").write_text("It holds no code.")
    status, answer = inspect("dist", "--device", "t4", "--require-no-blind-spots")
    assert (status, [each["path"] for each in answer["files"]]) == (0, ["dist/linked/libapp.so"])

    for name in ("app.tar.gz", "app.zip", "app.jar", "app.conda", "empty.so.1"):
        Path("dist", name).touch()
    Path("dist/large.so").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("dist/broken.so").symlink_to("nowhere")
    make_wheel("inner.whl")
    with zipfile.ZipFile("dist/outer.whl", "w") as wheel:
        wheel.write("inner.whl")
        wheel.write(LIBRARY, "packed.so", zipfile.ZIP_BZIP2)
        wheel.write(LIBRARY, "plain.so")
    status, answer = inspect("dist", "--device", "t4")
    named = "app.conda app.jar app.tar.gz app.zip broken.so empty.so.1 large.so outer.whl/inner.whl outer.whl/packed.so"
    assert sorted(each.split()[0] for each in answer["blind_spots"]) == [f"dist/{each}" for each in named.split()]
    assert (status, len(answer["files"])) == (0, 2)
    result = launchcheck("inspect", "dist", "--device", "t4", "--require-no-blind-spots")
    assert (result.returncode, "blind spot: dist/large.so was not read: it is a pointer" in result.stdout) == (1, True)


def test_a_wheels_library_must_match_its_checksum():
    make_wheel("app.whl", zipfile.ZIP_STORED)
    wheel = Path("app.whl").read_bytes()
    Path("app.whl").write_bytes(wheel.replace(b"GCC: (", b"gcc: (", 1))
    assert_refused(launchcheck("inspect", "app.whl", "--device", "t4"), "its checksum is wrong")


def test_ptx_reads_the_same_with_bare_carriage_returns():
    Path("k.ptx").write_bytes((IMAGES / "tensors.ptx").read_bytes().replace(b"\n", b"\r"))
    assert len(inspect("k.ptx")[1]["kernels"]) == len(inspect(IMAGES / "tensors.ptx")[1]["kernels"]) > 0
