"""The Python module, from the source tree."""

import json
import os
import re
import shutil
import sys
import textwrap
from pathlib import Path

import pytest
from running import (
    FILES,
    FROM_SOURCE,
    PRELOAD,
    REPOSITORY,
    SAMPLES,
    TOOL,
    assert_refused,
    execute,
    marked_line,
    rules,
    run_suite,
    script_with_data,
)

BAD = "import kernels\nkernels.launch(2000)\n"
GATHER = "run('gather', table, ids, out)"
START = """
import json, launchcheck, multiprocessing, subprocess
from launchcheck import paused, watch
bump, small, large = kernel(), zeros(512), zeros(1024)
table, ids, out = zeros(256), filled(ids_with(32, 5, 0)), zeros()

def tell(findings):
    print(json.dumps([each.rule for each in findings] + [each.cause for each in findings.gaps] + [findings.passed]))
"""


def python(*words, env=(), **options):
    return execute(sys.executable, "-B", *words, env=FROM_SOURCE | dict(env), **options)


def saved(code, name="program.py"):
    Path(name).write_text(textwrap.dedent(code))
    return name


def regions(code, *options, env=()):
    """What `tell` has printed, and the report of the whole run."""
    name = script_with_data(START + textwrap.dedent(code))[-1]
    result = python("-m", "launchcheck", "--output", "r.json", *options, name, env=env)
    report = json.loads(Path("r.json").read_text())
    assert report["summary"]["exit_status"] == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], report


# python -m launchcheck


@pytest.mark.parametrize("program", [["program.py"], ["-m", "program"], ["--", "program.py"]])
def test_the_program_runs_with_its_own_arguments(program):
    saved(BAD + "import sys\nprint(__name__, sys.argv[1:])")
    result = python("-m", "launchcheck", *program, "--quiet", "a b")
    assert (result.returncode, result.stdout) == (1, "__main__ ['--quiet', 'a b']\n")
    assert "error[block-threads]" in result.stderr


def test_the_options_of_run_come_before_the_program():
    options = ["--fail-on", "never", "--quiet", "--output=r.json", "--gpu-checks"]
    result = python("-m", "launchcheck", *options, saved(BAD))
    assert (result.returncode, result.stderr) == (0, "")
    assert rules(json.loads(Path("r.json").read_text())) == ["block-threads"]


@pytest.mark.parametrize("start", ["-O -X utf8 -m launchcheck", "-X utf8 -Om launchcheck", "-OXutf8 -mlaunchcheck"])
def test_pythons_own_flags_are_kept(start):
    result = python(*start.split(), "-c", "import sys; print(sys.flags.optimize, sys._xoptions)")
    assert result.stdout == "1 {'utf8': True}\n"


def test_with_no_program_python_reads_stdin():
    assert "error[block-threads]" in python("-m", "launchcheck", input=BAD).stderr


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--fail", "x.py"], "--fail is no option of run"),
        (["--all-jobs", "x.py"], "--all-jobs is no option of run"),
        (["--fail-on"], "--fail-on needs a value"),
        (["--fail-on", "often", "x.py"], "often"),
        (["install-kernel", "x.py"], "takes only options of run"),
    ],
)
def test_bad_usage_is_refused(words, reason):
    assert_refused(python("-m", "launchcheck", *words), reason)


def test_a_missing_command_is_named():
    assert_refused(python("-m", "launchcheck", "x.py", env={"PATH": "/nowhere"}), "command was not found")


# enable()


def test_enable_starts_the_script_again_once():
    code = "import launchcheck, sys\nprint('top')\nlaunchcheck.enable('--output', 'r.json')\nprint(sys.argv)\n"
    result = python(saved(code + BAD), "a b")
    assert (result.returncode, result.stdout) == (1, "top\ntop\n['program.py', 'a b']\n")
    assert rules(json.loads(Path("r.json").read_text())) == ["block-threads"]


def test_enable_does_nothing_under_run():
    code = BAD + "print('top')\nimport launchcheck\nlaunchcheck.enable('--quiet')\n"
    result = python("-m", "launchcheck", saved(code))
    assert (result.stdout, result.stderr.count("launchcheck: 1 error")) == ("top\n", 1)


def test_the_driver_may_be_loaded_before_enable_but_not_started():
    enabling = "import launchcheck\nlaunchcheck.enable()\n"
    assert "error[block-threads]" in python(saved("import kernels\n" + enabling + BAD)).stderr
    assert "CUDA has started already" in python(saved(BAD + enabling)).stderr


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver"])
def test_processes_of_multiprocessing_are_watched_and_do_not_start_again(method):
    code = f"""
        import launchcheck, multiprocessing, kernels
        launchcheck.enable()
        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(1) as pool:
                print(pool.map(kernels.launch, [2000]))
        """
    result = python(saved(code))
    assert (result.returncode, result.stdout, result.stderr.count("launchcheck: 1 error")) == (1, "[1]\n", 1)


def test_each_rank_of_torchrun_may_enable_itself():
    name = saved("import launchcheck\nlaunchcheck.enable('--output-dir', 'job')\n" + BAD)
    for rank in (0, 1):
        assert python(name, env={"TORCHELASTIC_RUN_ID": "a", "RANK": rank}).returncode == 0
    assert "in 2 ranks (0-1)" in execute(TOOL, "report", "job", "--expect-ranks", 2).stdout


ENABLE = "import launchcheck; launchcheck.enable()\n"
IN_ANOTHER = "import launchcheck, {0} as m\nm.{1}(target=launchcheck.enable).start()"


@pytest.mark.parametrize(
    ("words", "given", "remedy"),
    [
        (["-i"], ENABLE, "Begin it with: python -m launchcheck"),
        ([], ENABLE, "cannot be read again"),
        (["/dev/stdin"], ENABLE, "cannot be read again"),
        (["-c", IN_ANOTHER.format("threading", "Thread")], "", "only the main thread"),
        (["-c", IN_ANOTHER.format("multiprocessing", "Process")], "", "in the main process"),
        (["-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider", "test_it.py"], "", "pytest --launchcheck"),
        (["-c", "import launchcheck; launchcheck.enable('quiet')"], "", "'quiet' is none"),
    ],
    ids=["repl", "stdin", "pipe", "thread", "worker", "pytest", "option"],
)
def test_where_python_cannot_start_again_enable_says_what_to_do(words, given, remedy):
    saved(ENABLE, "test_it.py")
    result = python(*words, input=given)
    assert remedy in result.stdout + result.stderr


def test_a_python_that_lacks_the_library_under_run_is_not_started_for_ever():
    result = execute(TOOL, "run", "env", "-u", "LD_PRELOAD", sys.executable, "-Bc", ENABLE, env=FROM_SOURCE)
    assert (result.returncode, "has not loaded" in result.stderr) == (1, True)


# watch()


@pytest.mark.parametrize("env", [{}, PRELOAD], ids=["alone", "preloaded"])
def test_outside_run_a_region_is_refused_and_a_pause_is_not(env):
    code = "from launchcheck import *\nwith paused(): print('paused')\nwith watch(): print('watched')"
    result = python("-c", code, env=env)
    assert (result.returncode, result.stdout, "is not watched" in result.stderr) == (1, "paused\n", True)


def test_a_finding_has_its_fields_and_its_text():
    (told,), _ = regions("""
        with watch() as findings:
            run('gather', table, ids_with(32, 5, 64), out)
            for _ in range(3):
                launch(bump, large, block=2000)
        data, threads = sorted(findings, key=lambda each: each.count)
        print(json.dumps([vars(data.gpu_location), data.kernel, vars(threads.location), threads.count, threads.fix,
                          threads.json["limit"], str(threads), str(findings), findings.launches, len(findings.errors)]))
        """)
    in_kernel, kernel, call, count, fix, limit, text, all_text, launches, errors = told
    source = REPOSITORY / "tests/programs/with_data.cu"
    assert (Path(in_kernel["file"]).name, in_kernel["line"]) == (source.name, marked_line(source, "gather"))
    assert (kernel, count, limit, launches, errors) == ("gather", 3, 1024, 4, 2)
    assert (call["file"], call["function"]) == (str(SAMPLES / "cuda_calls.py"), "launch")
    assert text.startswith("error[block-threads]: a block of 2000 threads") and fix.split()[0] in text
    assert text in all_text and "error[buffer-overrun]" in all_text


@pytest.mark.parametrize(
    ("mistake", "rule"),
    [
        ("launch(bump, large, block=2000)", "block-threads"),
        ("launch(bump, small)", "buffer-overrun"),
        ("run('gather', table, bad_ids, out)", "buffer-overrun"),
        ("launch(copy, unwritten, large)", "uninitialized-read"),
        ("[launch(bump, large, stream=each) for each in streams]; cuda.cuCtxSynchronize()", "stream-race"),
    ],
)
def test_a_repeated_mistake_shows_in_each_region_and_in_no_other(mistake, rule):
    told, _ = regions(f"""
        bad_ids, unwritten = filled(ids_with(32, 5, 64)), made(cuda.cuMemAlloc_v2, c_size_t(1024))
        copy, streams = kernel("copy", HEAD + COPY), [made(cuda.cuStreamCreate, 1) for _ in range(2)]
        for _ in range(40):
            {mistake}
            with watch() as findings:
                {mistake}
            tell(findings)
            with watch() as findings:
                launch(bump, large)
                {GATHER}
            tell(findings)
        """)
    assert [each[0] for each in told[0::2]] == [rule] * 40
    assert told[1::2] == [[True]] * 40


def test_kernels_of_one_name_from_one_line_have_their_own_findings_beyond_a_reports_room():
    told, report = regions("""
        def judge(function, size):
            with watch() as findings:
                launch(function, zeros(size), block=1024)
            return findings[0].message

        print(json.dumps([judge(kernel(), size) for size in (16, 32)]))
        for number in range(1001):
            launch(kernel(f"k{number}", HEAD + BUMP.replace("bump", f"k{number}")), small, block=2000)
        print(json.dumps([judge(kernel("last", HEAD + BUMP.replace("bump", "last")), 64)]))
        """)
    assert [re.search(r"which has (\d+)", each)[1] for each in told[0] + told[1]] == ["16", "32", "64"]
    assert report["summary"]["dropped_errors"] > 0


def test_findings_are_complete_after_an_exception_and_unknown_before_the_end():
    told, _ = regions("""
        launch(bump, large)
        try:
            with watch() as findings:
                launch(bump, small)
                len(findings)
        except launchcheck.Error as error:
            print(json.dumps(str(error)))
        tell(findings)
        """)
    assert told == ["the findings are not known yet: read them after the `with` block", ["buffer-overrun", False]]


def test_a_fault_that_nothing_waits_for_is_in_its_region():
    told, _ = regions("import kernels\nwith watch() as findings: kernels.fault()\ntell(findings)")
    assert "kernel-fault" in told[0]


def test_regions_nest():
    told, _ = regions("""
        with watch() as outer:
            for buffer in (large, small):
                launch(bump, large), launch(bump, large, block=2000)
                with watch() as inner:
                    launch(bump, buffer)
                tell(inner)
        tell(outer), print(outer[0].count)
        """)
    assert told == [[True], ["buffer-overrun", False], ["block-threads", "buffer-overrun", False], 2]


@pytest.mark.parametrize(
    ("work", "options", "cause"),
    [
        ("pass", [], "no-own-kernel"),
        (GATHER, ["--read-data", "off"], "index-from-data"),
        ("launch(bump, large)", ["--dry-run", "off"], "dry-runs-off"),
        ("launch(no_ptx, large, 0, block=1)", [], "no-ptx"),
        ("launch(bump, 1 << 40)", ["--gpu-checks", "--dry-run", "off"], "gpu-unknown-buffer"),
        ("launch(bump, large); cuda.cuGraphLaunch(executable, None)", [], "graph-replay"),
    ],
)
def test_each_region_tells_what_was_not_checked(work, options, cause):
    code = f"""
        no_ptx = made(cuda.cuModuleGetFunction, made(cuda.cuModuleLoad, {bytes(FILES / "images/patched.cubin")!r}),
                      b"patched_write")
        executable = made(cuda.cuGraphInstantiateWithFlags, made(cuda.cuGraphCreate, 0), c_uint64(0))
        for _ in range(2):
            with watch() as findings:
                {work}
            tell(findings)
        """
    assert regions(code, *options)[0] == [[cause, False]] * 2


def test_a_finding_of_the_gpu_is_repeated_too():
    code = "for _ in range(3):\n    with watch() as findings: run('gather', out, out, out)\n    tell(findings)"
    told, _ = regions(code, "--gpu-checks", "--read-data", "off", env={"FAKE_CUDA_OFFSET": 4096})
    assert told == [["buffer-overrun", "index-from-data", False]] * 3


def test_a_gap_in_the_races_alone_does_not_fail_a_region():
    code = "with watch() as findings: run('gather', out, out, out)\ntell(findings)"
    told, _ = regions(code, "--gpu-checks", "--read-data", "off")
    assert told == [["index-from-data", True]]


def test_a_blind_spot_that_lasts_is_in_later_regions():
    told, _ = regions(
        """
        newer = c_void_p()
        cuda.cuGetProcAddress_v2(b"cuStreamQuery", byref(newer), 14000, c_uint64(0), None)
        with watch():
            ctypes.CFUNCTYPE(ctypes.c_int, *[c_uint64] * 10)(newer.value)(*range(1, 11))
        with watch() as findings:
            launch(bump, large)
        tell(findings)
        """,
        env={"FAKE_CUDA_VERSION": 14000},
    )
    assert told == [["blind-spot", False]]


def test_a_suppressed_finding_is_apart():
    Path("known").write_text("[suppress]\nrule = buffer-overrun\nreason = Known.")
    code = "with watch() as findings: launch(bump, small)\ntell(findings), print(len(findings.suppressed))"
    assert regions(code, "--suppressions", "known")[0] == [[True], 1]


@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_region_has_the_findings_of_its_child_processes(method):
    code = f"""
        import kernels, launchcheck, multiprocessing
        if __name__ == "__main__":
            for threads in (2000, 32, 2000):
                with launchcheck.watch() as findings:
                    child = multiprocessing.get_context({method!r}).Process(target=kernels.launch, args=[threads])
                    child.start(), child.join()
                print(findings.launches, findings.passed, *[each.rule for each in findings])
        """
    result = python("-m", "launchcheck", saved(code))
    assert result.stdout == "1 False block-threads\n1 True\n1 False block-threads\n", result.stderr


def test_a_worker_that_still_runs_is_a_gap_and_its_findings_come_once():
    code = """
        import kernels, launchcheck, multiprocessing
        pool = None
        for threads in (2000, 32, 2000):
            with launchcheck.watch() as findings:
                pool = pool or multiprocessing.get_context("fork").Pool(1)
                pool.apply(kernels.launch, [threads])
            print([each.count for each in findings], findings.passed, "still runs" in str(findings))
        pool.terminate()
        """
    result = python("-m", "launchcheck", saved(code))
    assert result.stdout == "[1] False True\n[] False True\n[1] False True\n", result.stderr


def test_workers_side_by_side_do_not_see_each_others_findings():
    code = """
        import kernels, launchcheck, multiprocessing
        context = multiprocessing.get_context("fork")
        together = context.Barrier(2)

        def judge(threads):
            with launchcheck.watch() as findings:
                together.wait(), kernels.launch(threads), together.wait()
            return findings

        with launchcheck.watch(), context.Pool(2) as pool:
            print([each.passed for each in pool.map(judge, [2000, 32], 1)])
        """
    result = python("-m", "launchcheck", saved(code))
    assert result.stdout == "[False, True]\n", result.stderr


def test_a_region_does_not_pass_once_the_records_are_gone():
    told, _ = regions("""
        import shutil
        folder = os.environ["LAUNCHCHECK_INTERNAL_RECORDS"]
        with watch() as findings:
            shutil.rmtree(folder)
            launch(bump, large)
        tell(findings)
        """)
    assert told == [["blind-spot", False]]


def test_under_the_plugin_each_test_has_its_repeat_and_may_have_regions():
    code = """
        import launchcheck, pytest
        from cuda_calls import *
        start()
        bump, small = kernel(), zeros(512)

        @pytest.mark.parametrize("turn", range(2))
        def test_repeated(turn):
            launch(bump, small)

        @pytest.mark.launchcheck_expect("buffer-overrun")
        def test_with_a_region():
            with launchcheck.watch() as findings:
                launch(bump, small)
            assert findings[0].rule == "buffer-overrun"
        """
    _, outcomes = run_suite("--launchcheck", saved(code, "test_it.py"))
    assert [kind for kind, _ in outcomes.values()] == ["failed", "failed", "passed"]


# paused()


def test_a_pause_skips_the_dry_run_but_not_the_rules_and_is_a_gap():
    told, report = regions("""
        with watch() as findings, paused():
            with paused():
                launch(bump, small)
            launch(bump, small)
            launch(bump, large, block=2000)
        tell(findings)
        with watch() as findings:
            launch(bump, large)
        tell(findings)
        """)
    assert told == [["block-threads", "paused", False], [True]]
    (entry,) = report["coverage"]
    assert (entry["cause"], entry["launches"], entry["launches_checked"]) == ("paused", 3, 1)


def test_a_launch_from_a_pause_stands_for_no_later_one():
    _, report = regions("with paused(): launch(bump, small)\nlaunch(bump, small)")
    assert [(each["rule"], each["count"]) for each in report["findings"]] == [("buffer-overrun", 1)]


def test_a_launch_just_before_a_pause_is_checked():
    _, report = regions("launch(bump, large)\nlaunch(bump, small)\nwith paused(): pass")
    assert (rules(report), report["coverage"][0]["checked"]) == (["buffer-overrun"], "followed")


@pytest.mark.parametrize(("block", "status"), [("launchcheck.paused()", 1), ("open(__file__)", 0)])
def test_a_pause_from_before_cuda_starts_fails_require_checked(block, status):
    name = saved(f"import kernels, launchcheck\nwith {block}: kernels.work()\nkernels.work()")
    result = python("-m", "launchcheck", "--require-checked", name)
    assert (result.returncode, "while the checks were paused" in result.stderr) == (status, status)


@pytest.mark.parametrize(
    ("options", "sign"), [([], "and its data"), (["--gpu-checks"], "gpu-checks: gather checks")], ids=["data", "gpu"]
)
def test_a_pause_skips_the_copy_of_data_and_the_gpus_checks(options, sign):
    code = f"with paused(): {GATHER}\ncuda.cuCtxSynchronize()\nprint('resumed', file=sys.stderr)\n{GATHER}"
    name = script_with_data(START + code)[-1]
    during, after = python("-m", "launchcheck", "--verbose", *options, name).stderr.split("resumed\n")
    assert ("dry run: gather" in during, sign in during, sign in after) == (False, False, True)


def test_a_pause_skips_the_patches():
    shutil.copy(FILES / "images/patched.cubin", ".")
    code = """
        function = made(cuda.cuModuleGetFunction, made(cuda.cuModuleLoad, b"patched.cubin"), b"patched_write")
        for block in (paused(), open(__file__)):
            with watch() as findings, block:
                launch(function, large, 0, block=1)
            tell(findings)
        """
    told, report = regions(code, "--gpu-checks=all", "--sanitizer-path", FILES / "fake/sanitizer")
    assert told == [["paused", False], ["no-ptx", True]]
    assert (report["summary"]["launches_patched"], report["summary"]["launches_not_patched"]) == (1, 1)


@pytest.mark.parametrize(
    ("first", "between", "found"),
    [
        ("launch(copy, large, fresh, stream=one)", "cuda.cuStreamSynchronize(one)", []),
        ("launch(copy, large, fresh, stream=one)", "wait_for(one, other)", []),
        ("pass", "pass", ["uninitialized-read"]),
    ],
)
def test_what_a_paused_launch_wrote_or_waited_for_is_no_false_alarm(first, between, found):
    _, report = regions(f"""
        copy, fresh = kernel("copy", HEAD + COPY), made(cuda.cuMemAlloc_v2, c_size_t(1024))
        one, other = made(cuda.cuStreamCreate, 1), made(cuda.cuStreamCreate, 1)

        def wait_for(earlier, later):
            event = made(cuda.cuEventCreate, 0)
            cuda.cuEventRecord(event, earlier), cuda.cuStreamWaitEvent(later, event, 0)

        with paused():
            {first}
            {between}
        launch(copy, fresh, large, stream=other)
        """)
    assert rules(report) == found


def test_each_public_name_is_imported_on_demand():
    code = "import launchcheck as l; print(*[getattr(l, name).__name__ for name in dir(l)], hasattr(l, 'other'))"
    assert python("-c", code).stdout == "Error Finding Findings Gap Location enable paused watch False\n"


def test_a_worker_that_was_started_before_the_first_region_is_followed_and_counts_once():
    code = """
        import kernels, launchcheck, multiprocessing
        pool = multiprocessing.get_context("fork").Pool(1)
        pool.apply(kernels.launch, [32])
        with launchcheck.watch() as findings:
            pool.apply(kernels.launch, [2000])
        print(*[each.rule for each in findings])
        with launchcheck.watch() as findings:
            pool.close(), pool.join()
        print(findings.passed, "no-own-kernel" in [each.cause for each in findings.gaps])
        """
    assert python("-m", "launchcheck", saved(code)).stdout == "block-threads\nFalse True\n"


def test_a_region_that_only_captures_a_mistake_does_not_pass():
    told, report = regions("""
        stream, graph = made(cuda.cuStreamCreate, 1), c_void_p()
        with watch() as findings:
            cuda.cuStreamBeginCapture_v2(stream, 0), launch(bump, small, stream=stream)
            cuda.cuStreamEndCapture(stream, byref(graph))
        tell(findings)
        with watch() as findings:
            launch(bump, large)
        tell(findings)
        """)
    assert (told, report["summary"]["blind_spots"]) == ([["blind-spot", False], [True]], [])


def test_a_blind_spot_in_races_alone_does_not_fail_a_region():
    told, _ = regions("""
        one, other = made(cuda.cuStreamCreate, 1), made(cuda.cuStreamCreate, 1)
        with watch() as findings:
            launch(bump, large, stream=one), cuda.cuStreamWaitValue32_v2(other, small, 1, 0)
            launch(bump, large, stream=other)
        tell(findings)
        """)
    assert told == [["blind-spot", True]]


def test_no_kernel_is_taken_for_another_of_an_earlier_region():
    told, _ = regions("""
        texts = [BUMP.replace("bump", f"k{i}").replace("%r0, 4,", f"%r0, {4 + i % 2 * 4000},") for i in range(4)]
        module = made(cuda.cuModuleLoadData, (HEAD + "".join(texts)).encode())
        good, bad, also_good, also_bad = (made(cuda.cuModuleGetFunction, module, f"k{i}".encode()) for i in range(4))
        for each in bad, also_bad, good, also_good: launch(each, large)
        with watch(): launch(good, large), launch(also_good, large)
        counts = set()
        for _ in range(600):
            with watch() as findings: launch(bad, large), launch(also_bad, large)
            counts.add(len(findings.errors))
        print(list(counts))
        """)
    assert told == [[2]]
