"""kernel-hang, host-access, tensor-map, cuda-start and stacks, on the fake driver and a GPU."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from running import (
    DEMO,
    FAKE_DRIVER,
    FILES,
    ON_GPU,
    PRELOAD,
    REPOSITORY,
    TOOL,
    blind_spots,
    built_app,
    configured,
    execute,
    has_sm_90,
    launchcheck,
    marked_line,
    merged,
    program,
    rules,
    watched,
)

ENDINGS = program("endings")
SOURCES = REPOSITORY / "tests/programs"
TOO_MANY, FEW = 400, 100
NOT_RESIDENT = "as a wait for other blocks does, and only 264 of its 400 blocks fit on the GPU at once"


@pytest.fixture(scope="module")
def gpu():
    if not has_sm_90():
        pytest.skip("it needs an sm_90 GPU")
    return ON_GPU


@pytest.fixture(scope="module", params=["fake", pytest.param("gpu", marks=pytest.mark.gpu)])
def env(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else FAKE_DRIVER


def only(rule, report):
    assert rules(report) == [rule]
    return report["findings"][0]


def stalled(scenario, env, **variables):
    """A run that waits for its kernel, and has said so in its record."""
    words = [TOOL, "run", "--output-dir", "job", ENDINGS, scenario, str(TOO_MANY)]
    before = len(list(Path().glob("job/*/*.last")))
    run = subprocess.Popen(words, env=os.environ | env | variables, stderr=subprocess.PIPE, text=True)
    while len(list(Path().glob("job/*/*.last"))) == before:
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.05)
    return run


@pytest.mark.parametrize(("scenario", "number"), [("waits", signal.SIGINT), ("polls", signal.SIGTERM)])
def test_a_signal_during_a_wait_names_the_suspects(env, scenario, number):
    run = stalled(scenario, env)
    run.send_signal(number)
    text = run.communicate()[1]
    assert "note[kernel-hang]: the program was stopped while it waited for a kernel" in text
    assert f"ended by {number.name}, while a kernel was running" in text
    likeliest, other = only("kernel-hang", merged("job")[1])["suspects"]
    assert (likeliest["kernel"], other["kernel"]) == ("hang_by_grid", "innocent")
    assert NOT_RESIDENT in likeliest["evidence"][0]
    assert likeliest["evidence"][1].startswith("It was launched about ")


def test_a_job_says_which_ranks_wait():
    for run in [stalled("waits", FAKE_DRIVER, RANK=rank, WORLD_SIZE="4", TORCHELASTIC_RUN_ID="job") for rank in "02"]:
        run.terminate()
        run.communicate()
    finding = only("kernel-hang", merged("job")[1])
    assert (finding["kernel"], finding["ranks"]) == ("hang_by_grid", [0, 2])


@pytest.mark.parametrize("scenario", ["waits", "sleeps", "replays"])
def test_a_timeout_stops_the_program_and_names_the_launch(env, scenario):
    status, report = watched("--hang-timeout", 1, ENDINGS, scenario, TOO_MANY, env=env)
    finding = only("kernel-hang", report)
    assert (status, finding["severity"], finding["kernel"]) == (128 + signal.SIGKILL, "error", "hang_by_grid")
    assert finding["location"]["line"] == marked_line(SOURCES / "endings.cpp", "launch")
    assert [NOT_RESIDENT in each["evidence"][0] for each in finding["suspects"]] == [True]


@pytest.mark.parametrize("scenario", ["waits", "sleeps", "replays"])
def test_blocks_that_are_all_resident_do_not_hang(env, scenario):
    status, report = watched("--hang-timeout", 1, ENDINGS, scenario, FEW, env=env)
    assert (status, rules(report)) == (0, [])


def test_a_hang_recalls_the_barrier_that_the_dry_run_doubted(env):
    result = execute(ENDINGS, "bad_barrier", env=env | PRELOAD | {"LAUNCHCHECK_HANG_TIMEOUT": 1})
    assert result.returncode == -signal.SIGKILL
    assert "The dry run found that" in result.stderr.partition("error[kernel-hang]")[2]


def test_a_long_wait_that_ends_leaves_nothing(env):
    assert rules(watched(ENDINGS, "slow_then_killed", 1800, env=env)[1]) == []


@pytest.mark.gpu
@pytest.mark.alone  # Other processes on the GPU can hold its work up for over a second.
def test_work_that_advances_is_no_hang(gpu):
    assert rules(watched("--hang-timeout", 1, ENDINGS, "slow_then_killed", 500, env=gpu)[1]) == []


@pytest.mark.gpu
@pytest.mark.alone  # On a busy GPU, the dump comes too late.
def test_a_dump_of_a_hang_has_the_lines_of_its_warps(gpu):
    options = ["--hang-timeout", 1, "--faults", "dump", "--output", "report.json"]
    launchcheck("run", *options, ENDINGS, "waits", FEW, env=gpu | {"TMPDIR": Path.cwd()})
    assert not list(Path().glob("*.pipe"))
    launchcheck("run", *options, ENDINGS, "waits", TOO_MANY, env=gpu)
    report = json.loads(Path("report.json").read_text())
    assert rules(report) == ["kernel-hang"] * 2
    inspected = json.loads(launchcheck("inspect", "--format", "json", *Path().glob("*.nvcudmp")).stdout)
    for finding in (
        next(each for each in report["findings"] if each["severity"] == "note"),
        only("kernel-hang", inspected),
    ):
        assert (finding["kernel"], finding["notes"][0]) == ("hang_by_grid", "The GPU held 264 of its 400 blocks.")
        lines = [each["location"].get("line") for each in finding["related"] if "location" in each]
        assert marked_line(SOURCES / "endings.cu", "polls") in lines


def test_a_fault_in_a_recursion_names_the_stack(env):
    finding = only("kernel-fault", watched(ENDINGS, "recurses", env=env)[1])
    assert finding["suspects"][0]["evidence"] == ["It recurses, so it may have overflowed its stack."]
    assert "cudaLimitStackSize" in finding["fix"]["text"]
    assert rules(watched(ENDINGS, "recurses", 65536, env=env)[1]) == []


@pytest.mark.parametrize("other_threads", [0, 8])
def test_the_host_dies_on_gpu_memory_as_before(env, other_threads):
    status, report = watched(ENDINGS, "host_reads", other_threads, env=env)
    finding = only("host-access", report)
    assert status == 128 + signal.SIGSEGV
    assert finding["notes"][0].endswith("is byte 40 of an allocation of 4000 bytes.")
    lines = [finding["location"]["line"], finding["related"][0]["location"]["line"]]
    assert lines == [marked_line(SOURCES / "endings.cpp", mark) for mark in ("read", "allocation")]


@pytest.mark.parametrize("words", [["host_reads_null"], ["raises"], ["handles", 0], ["handles", 1]], ids=str)
def test_other_faults_and_handlers_of_the_host_are_left_alone(env, words):
    bare, preloaded = execute(ENDINGS, *words, env=env), execute(ENDINGS, *words, env=env | PRELOAD)
    assert (preloaded.returncode, preloaded.stdout) == (bare.returncode, bare.stdout)
    assert bare.returncode == (0 if words[0] == "handles" else -signal.SIGSEGV)
    assert "host-access" not in preloaded.stderr


def test_a_refused_tensor_map_names_the_stride(env):
    finding = only("tensor-map", watched(program("tensor_maps"), "rows_of", 60, env=env)[1])
    assert finding["message"] == "globalStrides[0], a stride of 120 bytes, is no multiple of 16"
    assert finding["location"]["line"] == marked_line(SOURCES / "tensor_maps.cpp", "encode")
    assert rules(watched(program("tensor_maps"), "rows_of", 64, env=env)[1]) == []


@pytest.mark.gpu
def test_the_hooks_read_each_form_of_tensor_map(gpu):
    report = watched(program("tensor_maps"), 7, env=gpu)[1]
    assert sum(each["count"] for each in report["findings"]) > 7000
    assert [each["message"] for each in report["findings"] if " returned " in each["message"]] == []


def check_start(words, variables, cause):
    """`run` and plain `launchcheck` give the same cause."""
    launchcheck("run", "--output", "report.json", *words, env=variables)
    finding = only("cuda-start", json.loads(Path("report.json").read_text()))
    assert (finding["severity"], cause in finding["message"]) == ("warning", True)
    assert finding["message"] in launchcheck(env=variables).stderr


def test_a_stub_is_named_with_its_path():
    check_start([DEMO], {"FAKE_CUDA_STUB": 1}, f"the toolkit's stub, {FILES}/fake/driver/libcuda.so.1, was loaded")


@pytest.fixture
def real_stub():
    stubs = list(Path(configured("NVCC")).resolve().parents[1].glob("lib*/stubs/libcuda.so"))
    if not stubs:
        pytest.skip("the toolkit has no stub")
    Path("libcuda.so.1").symlink_to(stubs[0])
    return {"LD_LIBRARY_PATH": Path.cwd()}


@pytest.fixture
def no_driver():
    """The loader stops at a file of the right name that it cannot use."""
    Path("libcuda.so.1").touch()
    return {"LD_LIBRARY_PATH": Path.cwd()}


def on_real_runtime(linkage):
    return max(FILES.glob(f"on_runtimes/other_gpu_{linkage}_*"))


def test_a_real_runtime_gives_up_on_the_real_stub(real_stub):
    check_start([on_real_runtime("static"), "launch"], real_stub, "stub")


@pytest.mark.parametrize(("machine", "cause"), [("real_stub", "stub"), ("no_driver", "no CUDA driver")])
def test_a_failed_start_explains_the_calls_of_a_shared_runtime(machine, cause, request):
    variables = request.getfixturevalue(machine)
    status, report = watched(on_real_runtime("shared"), "unused", env=variables)
    assert (status, cause in only("cuda-start", report)["message"]) == (0, True)

    status, report = watched(on_real_runtime("shared"), "launch", env=variables)
    assert (status, rules(report)) == (1, ["cuda-start"] * 2)
    start, launch = sorted(report["findings"], key=lambda each: each["severity"] == "error")
    assert cause in start["message"]
    assert (launch["severity"], launch["kernel"], launch["count"]) == ("error", "scale(float*)", 2)
    assert launch["location"]["line"] == marked_line(REPOSITORY / "tests/programs/other_gpu.cu", "launch")
    assert [each["remedy"] for each in report["coverage"]] == ["Mend the cause of that first."]


def test_an_old_driver_is_named_with_both_versions():
    report = watched(program("fake_static_13"), "repeated", env={"FAKE_CUDA_VERSION": 12040})[1]
    assert (
        only("cuda-start", report)["message"] == "the driver is for CUDA 12.4, and the program's runtime is for CUDA 13"
    )
    assert "cuda-start" not in rules(
        watched(program("fake_static_12"), "repeated", env={"FAKE_CUDA_VERSION": 12000})[1]
    )


@pytest.mark.gpu
def test_a_variable_that_hides_every_gpu_is_named(gpu):
    check_start([DEMO], gpu | {"CUDA_VISIBLE_DEVICES": 99}, "CUDA_VISIBLE_DEVICES='99' hides every GPU")


@pytest.mark.parametrize(
    "words",
    [["--cupti", "on", program("through_thrust")], [program("through_thrust_shared")]],
    ids=["static", "shared"],
)
def test_thrust_throws_an_error_that_a_query_left(gpu, words):
    status, report = watched(*words, "ignores", env=gpu)
    if status == 0:
        pytest.skip("this Thrust ignores a leftover error")
    assert "cudaGetDeviceProperties" in only("stale-error", report)["related"][0]["text"]
    status, report = watched(*words, "clears", env=gpu)
    assert (status, rules(report)) == (0, [])


def test_only_cub_takes_a_leftover_error_for_its_own(tmp_path):
    source = """
        namespace cub { cudaError_t Debug() { return cudaGetLastError(); } }
        namespace thrust { void throw_on_error() { cudaGetLastError(); } }
        int main() {
            cudaDeviceProp properties;
            cudaGetDeviceProperties(&properties, 100);
            thrust::throw_on_error();
            cudaGetDeviceProperties(&properties, 101);
            return cub::Debug();
        }"""
    finding = only("stale-error", watched(built_app(tmp_path, source, "app.cu"))[1])
    assert (finding["location"]["line"], finding["related"][0]["location"]["line"]) == (9, 8)


# What is still in the log when a process ends


@pytest.mark.parametrize(
    ("ending", "status"), [("aborts", -signal.SIGABRT), ("crashes", -signal.SIGSEGV), ("leaves", 0)]
)
def test_a_launch_is_checked_though_its_process_ends_at_once(env, ending, status):
    assert execute(ENDINGS, f"overruns_and_{ending}", env=env | PRELOAD).returncode == status
    report = watched(ENDINGS, f"overruns_and_{ending}", env=env)[1]
    assert only("buffer-overrun", report)["location"]["line"] == marked_line(SOURCES / "endings.cpp", "overrun")
    assert not blind_spots(report)


def test_a_killed_process_has_either_checked_its_launch_or_says_that_it_has_not():
    report = watched(ENDINGS, "overruns_and_is_killed")[1]
    causes = [each.get("cause") for each in report["coverage"]]
    assert rules(report) == ["buffer-overrun"] or causes == ["ended-early"]


def test_on_error_stops_within_the_call_of_a_later_launch():
    result = execute(ENDINGS, "overruns_and_is_killed", env=PRELOAD | {"LAUNCHCHECK_ON_ERROR": "trap"})
    assert result.returncode == -signal.SIGTRAP
