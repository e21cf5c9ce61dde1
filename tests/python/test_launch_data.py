"""Dry runs with a copy of the launch's data. The kernels are those of programs/with_data.cu."""

import json
import signal
from pathlib import Path

import pytest
from running import ON_GPU, REPOSITORY, launchcheck, marked_line, rules, script_with_data, verdicts

SOURCE = REPOSITORY / "tests/programs/with_data.cu"
BAD_GATHER = "run('gather', zeros(256), ids_with(32, 5, 64), zeros())"
OVERRUN = ["error[buffer-overrun]"]


@pytest.fixture
def env(on_gpu):
    return ON_GPU if on_gpu else {"FAKE_CUDA_VARIABLE_BYTES": 128}


def report_of(code, *options, env=(), build="with_data.ptx"):
    result = launchcheck("run", "--output", "r.json", *options, *script_with_data(code, build), env=env)
    report = json.loads(Path("r.json").read_text())
    assert report["summary"].get("exit_status", 0) == 0, result.stderr
    return report


def cause_of(report):
    return report["coverage"][0].get("cause")


@pytest.mark.parametrize(
    ("code", "source"),
    [
        (BAD_GATHER, "The index comes from element 5 of the allocation of argument 1, which is 64."),
        ("run('gather', zeros(256), ids_with(32, 5, -100), zeros())", "argument 1, which is -100."),
        ("run('gather_twice', zeros(256), ids_with(64, 7, 64), ids_with(32, 0, 0), zeros())", "element 7 of the alloc"),
        ("run('gather_through_shared', zeros(256), ids_with(32, 5, 64), zeros())", "element 5 of the allocation"),
        ("run('gather_through_copy', zeros(256), ids_with(64, 41, 64), zeros(), 42)", "element 41 of the allocation"),
        ("run('scatter_through_shared', ids_with(32, 5, 64), zeros(256))", "element 5 of the allocation"),
        ("run('gather_in_place', zeros(256), ids_with(64, 40, 64), grid=2)", "element 40 of the allocation"),
        ("run('gather_by_bytes', zeros(512), filled([3] * 31 + [-100], ctypes.c_byte), zeros())", "which is -100."),
        ("run('up_to_count', [65], zeros(256), grid=3)", "gets that far because of element 0 of the allocation of arg"),
        ("run('sum_rows', [*range(32), 65], zeros(256), zeros())", "element 32 of the allocation of argument 0"),
        (
            "run('clear_groups', filled([zeros(256).value, zeros(128).value], c_uint64), [64, 33], grid=2)",
            "The pointer comes from element 1 of the allocation of argument 0, which is 0x",
        ),
    ],
)
def test_an_overrun_names_the_element_that_led_there(env, code, source):
    report = report_of(code, env=env)
    assert rules(report) == ["buffer-overrun"]
    assert source in report["findings"][0]["notes"][0]


def test_the_finding_has_the_line_of_the_launch_and_that_of_the_access(env):
    (finding,) = report_of(BAD_GATHER, env=env)["findings"]
    assert finding["python"]["function"] == "launch"
    assert finding["witness"]["location"]["line"] == marked_line(SOURCE, "gather")
    assert finding["fix"]["text"].startswith("Mend that value where it is made.")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (BAD_GATHER, "If the value marks padding, let the kernel skip the access for it."),
        ("run('up_to_count', [65], zeros(256), grid=3)", "First compare that value with the buffer's size."),
        ("run('count_plainly', [*range(31), 0], zeros())", "should get the same index, mend the data instead."),
    ],
)
def test_the_fix_speaks_of_the_data(code, words):
    assert words in report_of(code)["findings"][0]["fix"]["text"]


def test_code_for_debugging_gets_its_data_too():
    assert verdicts(report_of(BAD_GATHER, build="with_data_debug.ptx")) == OVERRUN


@pytest.mark.parametrize(("last", "found"), [(63, []), (64, OVERRUN)])
def test_a_constant_variable_is_read(env, last, found):
    code = f"""
        order = c_void_p()
        cuda.cuModuleGetGlobal_v2(byref(order), byref(c_size_t()), module, b"order")
        refill(order, [0] * 31 + [{last}])
        run("gather_by_constant", zeros(256), zeros())
        """
    report = report_of(code, env=env)
    assert (verdicts(report), cause_of(report)) == (found, None)
    assert all(each["notes"][0] == "The index comes from `order[31]`, which is 64." for each in report["findings"])


@pytest.mark.parametrize(
    ("kernel", "table", "count", "place"),
    [("gather", 256, 256 * 1000, 256 * 617 + 3), ("gather_rows", 64 * 1024, 4000, 2345)],
)
def test_one_bad_id_is_found_in_a_grid_that_is_too_large_to_run(env, kernel, table, count, place):
    grid = count if kernel == "gather_rows" else count // 256
    code = (
        f"run('{kernel}', zeros({table}), ids_with({count}, {place}, 64), zeros({grid * 1024}), grid={grid}, block=256)"
    )
    report = report_of(code, env=env)
    assert rules(report) == ["buffer-overrun"]
    assert f"element {place} of" in report["findings"][0]["notes"][0]
    assert 0 < report["coverage"][0]["blocks_run"] < report["coverage"][0]["blocks"] == grid


def test_one_repeated_slot_is_found_in_such_a_grid():
    code = """
        slots = list(range(16000))
        slots[15011] = 9000
        run("count_plainly", slots, zeros(64000), grid=16000, block=1)
        """
    report = report_of(code)
    assert verdicts(report) == ["error[global-race]"]
    assert report["coverage"][0]["blocks_run"] < 15000


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("run('count_plainly', [*range(31), 0], zeros())", ["error[global-race]"]),
        ("run('count_plainly', [*range(32)] * 2, zeros(), grid=2)", ["error[global-race]"]),
        ("run('scatter', [*range(31), 0], [*range(32)], zeros())", ["warning[global-race]"]),
        ("run('set_levels', [0] * 64, zeros(), grid=2)", ["note[global-race]"]),
        ("run('test_then_raise', [*range(64)], zeros(), grid=2)", ["note[global-race]"]),
        ("run('weigh_tile', [30], zeros(), zeros())", ["warning[uninitialized-read]"]),
        (
            "x = zeros(8192).value; run('move_by_pointers', filled([x, x + 64], c_uint64), grid=32)",
            ["warning[global-race]"],
        ),
    ],
)
def test_a_race_or_an_unwritten_read_has_the_severity_of_its_witness(env, code, found):
    assert verdicts(report_of(code, env=env)) == found


@pytest.mark.parametrize(
    "code",
    [
        "run('gather', zeros(256), ids_with(64, 5, 63), zeros(), grid=2)",
        "run('gather_in_place', zeros(256), ids_with(64, 5, 63), grid=2)",
        "run('gather_through_copy', zeros(256), ids_with(64, 41, 64), zeros(), 41)",
        "run('up_to_count', [64], zeros(256), grid=3)",
        "run('sum_rows', [*range(32), 64], zeros(256), zeros())",
        "run('clear_groups', filled([zeros(256).value, zeros(128).value], c_uint64), [64, 32], grid=2)",
        "run('count_plainly', [*range(32)], zeros())",
        "run('count_atomically', [0] * 32, zeros())",
        "run('scatter', [0] * 32, [7] * 32, zeros())",
        "run('set_flags', [0] * 64, zeros(), grid=2)",
        "run('weigh_tile', [32], zeros(), zeros())",
        "x = zeros(8192).value; run('move_by_pointers', filled([x, x + 4096], c_uint64), grid=32)",
        "run('mend_own_id', zeros(256), [999] * 32, [*range(32)], zeros())",
        "run('mend_behind_barrier', zeros(256), [999] * 32, zeros())",
    ],
)
def test_with_right_data_the_kernel_is_followed_and_nothing_is_found(env, code):
    report = report_of(code, "--require-checked", env=env)
    assert (verdicts(report), cause_of(report)) == ([], None)


@pytest.mark.parametrize(
    "code",
    [
        "run('mend_in_long_loop', zeros(256), [999] * 50000, zeros(), ctypes.c_int(50000), block=1)",
        "run('mend_behind_flag', zeros(256), [999], zeros(), zeros(), grid=2, block=1)",
        "run('gather_volatile', zeros(256), [999] * 32, zeros())",
        "run('scatter', [0] * 32, zeros(1 << 20), zeros())",
        "a, b = zeros(512), zeros(512)\n"
        "run('clear_by_distances', a, filled([0, (b.value - a.value) // 4], ctypes.c_long), grid=2)",
        "a, b = zeros(512).value, zeros(512).value\n"
        "run('last_of_groups', filled([a, a + 512, b, b + 512], c_uint64), zeros(), grid=2, block=1)",
    ],
)
def test_a_value_that_may_be_another_on_the_gpu_is_no_witness(code):
    report = report_of(code)
    assert verdicts(report) == []
    assert cause_of(report) is not None


def test_an_id_that_another_block_may_mend_is_a_race_and_no_overrun():
    report = report_of("run('mend_in_a_race', zeros(256), [999], zeros(), grid=2, block=1)")
    assert (verdicts(report), cause_of(report)) == (["warning[global-race]"], "data-in-flux")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (
            """
            ids = made(cuda.cuMemAllocManaged, c_size_t(128), 1)
            refill(ids, [0] * 32)
            run("gather", zeros(256), ids, zeros())
            """,
            "memory that the host or another process may write is not read",
        ),
        (
            """
            ids = filled([0] * 32)
            cuda.cuIpcGetMemHandle(ctypes.create_string_buffer(64), ids)
            run("gather", zeros(256), ids, zeros())
            """,
            "memory that the host or another process may write is not read",
        ),
        (
            "run('gather', zeros(256), zeros(8 << 20), zeros(8 << 20), grid=8192, block=256)",
            "only a part of so much data is read",
        ),
        (
            """
            buffers, stream = (zeros(256), filled([0] * 32), zeros()), made(cuda.cuStreamCreate, 1)
            cuda.cuStreamBeginCapture_v2(stream, 0)
            run("gather", *buffers, stream=stream)
            graph = c_void_p()
            assert cuda.cuStreamEndCapture(stream, byref(graph)) == 0
            count = c_size_t()
            assert (cuda.cuGraphGetNodes(graph, None, byref(count)), count.value) == (0, 1)
            """,
            "the data of a graph's node is not read",
        ),
        (
            """
            buffers, streams = (zeros(256), zeros(128), zeros()), [made(cuda.cuStreamCreate, 1) for _ in "ab"]
            cuda.cuMemsetD8Async(c_void_p(buffers[1].value + 127), 0, c_size_t(1), streams[0])
            run("gather", *buffers, block=16, stream=streams[1])
            """,
            "work on another stream may be changing its data",
        ),
        (
            """
            buffers = zeros(256), zeros(128), zeros()
            for step in range(40):
                refill(buffers[1], [step] * 32)
                run("gather", *buffers)
            """,
            "its data is read in only some launches",
        ),
    ],
)
def test_the_coverage_says_why_data_was_not_read(env, code, reason):
    report = report_of(code, env=env)
    assert (verdicts(report), cause_of(report)) == ([], "index-from-data")
    assert report["coverage"][0]["reason"].endswith(", and " + reason)


@pytest.mark.gpu
def test_our_copies_do_not_hold_up_a_launch_that_other_streams_wait_for():
    code = """
        import time

        flag = made(cuda.cuMemAllocHost_v2, c_size_t(4))
        is_set = ctypes.c_int.from_address(flag.value)
        table, ids, outs = zeros(256), filled([0] * 32), [zeros() for _ in range(5)]
        run("gather", table, ids, outs[0])
        run("count_plainly", ids, table, block=1)
        cuda.cuCtxSynchronize()
        is_set.value = 0
        for out in outs:
            stream = made(cuda.cuStreamCreate, 1)
            assert cuda.cuStreamWaitValue32_v2(stream, flag, 1, 0) == 0
            run("gather", table, ids, out, stream=stream)
        run("count_plainly", ids, flag, block=1, stream=made(cuda.cuStreamCreate, 1))
        deadline = time.monotonic() + 20
        while not is_set.value and time.monotonic() < deadline:
            time.sleep(0.01)
        was_set, is_set.value = is_set.value, 1
        cuda.cuCtxSynchronize()
        assert was_set
        """
    assert verdicts(report_of(code, env={**ON_GPU, "CUDA_DEVICE_MAX_CONNECTIONS": 8})) == []


def test_the_option_turns_it_off(env):
    report = report_of(BAD_GATHER, "--read-data", "off", env=env)
    assert (verdicts(report), cause_of(report)) == ([], "index-from-data")


def test_a_launch_stands_for_its_repeats_until_its_data_may_have_changed(env):
    code = """
        table, ids, out = zeros(256), filled([0] * 32), zeros()
        for step in range(500):
            run("gather", table, ids, out)
        """
    assert cause_of(report_of(code, env=env)) is None
    changed = code + "run('gather', table, out, ids)\n        run('gather', table, ids, out)"
    assert cause_of(report_of(changed, env=env)) == "index-from-data"


@pytest.mark.parametrize(
    ("first", "last", "options", "found"),
    [(7, 7, [], OVERRUN), (101, 101, [], []), (101, 126, [], OVERRUN), (101, 101, ["--require-checked"], OVERRUN)],
)
def test_the_same_shape_with_new_data_is_a_new_launch_now_and_then(env, first, last, options, found):
    code = f"""
        table, ids, out = zeros(256), zeros(128), zeros()
        for step in range(130):
            refill(ids, [64 if {first} <= step <= {last} else step % 64] * 32)
            run("gather", table, ids, out)
        """
    assert verdicts(report_of(code, *options, env=env)) == found


def test_a_grid_that_was_run_only_in_part_fails_a_job_that_requires_checks():
    code = "run('gather_rows', zeros(64 << 12), [0] * 100000, zeros(100000 << 12), grid=100000, block=1024)"
    assert cause_of(report_of(code)) != "some-blocks"
    assert cause_of(report_of(code, "--require-checked")) == "some-blocks"


def test_the_cause_comes_before_the_fault(env):
    code = "run('fault_by_index', ids_with(32, 5, 1 << 30), ctypes.c_int(1), zeros())\ncuda.cuCtxSynchronize()"
    assert verdicts(report_of(code, env=env)) == [*OVERRUN, "error[kernel-fault]"]


def test_on_error_waits_for_the_data_and_stops_in_the_call(env):
    words = script_with_data(BAD_GATHER + "\nprint('went on', flush=True)")
    result = launchcheck("run", "--on-error", "abort", *words, env=env)
    assert (result.returncode, result.stdout) == (128 + signal.SIGABRT, "")
    assert "error[buffer-overrun]" in result.stderr
