"""Each own kernel is accounted for, with a reason and a remedy if it was not followed."""

import json
import shutil
from pathlib import Path

import pytest
from running import FILES, PRELOAD, assert_refused, execute, launchcheck, merged, program, rules, watched

NEW = program("new_launches")
GOOD = ["scale", 4, 256, 0, "buffer:4000,1000"]
REFUSED = ["scale", 1, 2000, 0, "buffer:4000,1000"]
WARNS = ["scale", 3, 256, 0, "buffer:4000,1000"]
CHECK = ["check", "--device", "h100-sxm", "--grid", 4, "--block", 256]


def typed(*launches, image="wrong.fatbin"):
    return [program("launch_typed"), FILES / "images" / image, *(word for each in launches for word in each)]


def causes(report):
    return [(each["kernel"], each["checked"], each.get("cause")) for each in report["coverage"]]


def copy_to(path, source=NEW):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, path)).absolute()


def test_a_followed_kernel_has_its_line_and_passes():
    status, report = watched("--require-checked", *typed(GOOD))
    assert (status, causes(report)) == (0, [("scale", "followed", None)])
    assert report["coverage"][0]["location"]["file"].endswith("programs/wrong.cu")
    assert "dry run: followed 1 of your 1 kernel to the end.\n" in launchcheck("run", *typed(GOOD)).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (typed(GOOD, image="wrong_bare.cubin"), "no-ptx"),
        (["--dry-run", "off", *typed(GOOD)], "dry-runs-off"),
        (typed(REFUSED), "refused"),
        ([program("changes"), "overwritten"], "no-image"),
    ],
)
def test_a_kernel_that_was_not_run_fails_only_require_checked(words, cause):
    status, report = watched("--fail-on", "never", "--require-no-blind-spots", *words)
    (entry,) = report["coverage"]
    assert (status, entry["checked"], entry["cause"], report["summary"]["blind_spots"]) == (0, "no", cause, [])
    Path("libfill.so").unlink(missing_ok=True)
    result = launchcheck("run", "--fail-on", "never", "--require-checked", *words)
    assert result.returncode == 1
    assert f": {entry['reason']}. {entry['remedy']}\n" in result.stderr
    assert "not met: --require-checked: the bounds of 1 of your 1 kernel were not checked in full" in result.stderr


@pytest.mark.parametrize("launches", [[REFUSED, GOOD], [GOOD, REFUSED]])
def test_a_refusal_does_not_count_beside_a_launch_that_ran(launches):
    assert causes(watched(*typed(*launches))[1]) == [("scale", "followed", None)]


def test_a_kernel_that_runs_out_of_steps_is_followed_with_its_remedy():
    # The loop has 131,072 iterations, and no steady counter by which to skip them.
    Path("long.ptx").write_text(""".version 7.0
        .target sm_75
        .address_size 64
        .visible .entry wander(.param .u64 p) {
            .reg .b32 %x; .reg .b64 %d; .reg .pred %more;
            mov.u32 %x, 0;
        again:
            mad.lo.u32 %x, %x, 5, 1;
            and.b32 %x, %x, 131071;
            setp.ne.u32 %more, %x, 0;
            @%more bra again;
            ld.param.u64 %d, [p];
            st.global.u32 [%d], %x;
            ret;
        }""")
    command = typed(["wander", 1, 1, 0, "buffer:4"], image=Path("long.ptx").absolute())
    report = watched(*command)[1]
    assert causes(report) == [("wander", "partly", "out-of-steps")]
    assert "--dry-run all" in report["coverage"][0]["remedy"]
    for remedy in (["--dry-run", "all"], ["--require-checked"]):
        assert causes(watched(*remedy, *command)[1]) == [("wander", "followed", None)]


def test_ranks_merge_to_the_worst_result():
    for rank, words in enumerate([typed(REFUSED), typed(GOOD), typed(GOOD, image="wrong_bare.cubin"), typed(GOOD)]):
        launchcheck("run", "--output-dir", "job", *words, env={"SLURM_JOB_ID": 1, "SLURM_PROCID": rank})
        status, report = merged("job", "--fail-on", "never", "--require-checked")
        assert (status, causes(report)[0][2]) == [(1, "refused"), (0, None), (1, "no-ptx"), (1, "no-ptx")][rank]


def test_it_outlasts_a_crash():
    assert causes(watched(NEW, "killed")[1]) == [("fill", "followed", None)]
    assert execute(NEW, "killed", env=PRELOAD | {"LAUNCHCHECK_OUTPUT": "r.json"}).returncode < 0
    assert causes(json.loads(Path("r.json").read_text())) == [("fill", "followed", None)]


def test_a_bare_preload_takes_the_variable():
    variables = PRELOAD | {"LAUNCHCHECK_REQUIRE_CHECKED": 1}
    assert execute(*typed(GOOD), env=variables).returncode == 0
    assert execute(*typed(GOOD, image="wrong_bare.cubin"), env=variables).returncode == 1


def test_results_from_before_coverage_do_not_pass_for_checked():
    given = json.dumps({"schema_version": 1, "summary": {"kernels_dry_run": 2}, "findings": []})
    result = launchcheck("report", "-", input=given)
    assert (result.returncode, "dry run: 2 kernels, and 0 had no PTX to run" in result.stdout) == (0, True)
    assert merged("-", "--require-checked", input=given)[0] == 1


def test_an_installed_kernel_is_counted_and_gives_errors_until_it_is_claimed():
    app = copy_to("site-packages/mylib/app")
    status, report = watched("--require-checked", app, "larger_grid_after_8")
    summary = report["summary"]
    assert (status, rules(report), report["coverage"]) == (1, ["buffer-overrun"], [])
    assert summary["unmet"] == [
        "--require-checked: kernels ran, but none was your own. --own PATTERN claims installed code, and "
        "--gpu-checks=all checks any"
    ]
    assert (summary["other_kernels"], summary["other_kernels_dry_run"], summary["providers"]) == (1, 1, ["mylib"])
    assert "1 kernel of mylib was dry-run for errors only." in launchcheck("run", app, "equal").stderr
    assert watched("--own", "yourlib", app, "equal")[1]["coverage"] == []
    for words, env in [(["--own", "*/my*/", "--own", "b"], {}), ([], {"LAUNCHCHECK_OWN": "a_b, mylib"})]:
        assert causes(watched(*words, app, "equal", env=env)[1]) == [("fill", "followed", None)]
    assert_refused(launchcheck("run", "--own", "a,", app), "one is empty")


def test_only_an_own_kernel_gives_warnings():
    # An image in memory belongs to the framework that launches it.
    words = [copy_to("site-packages/jaxlib/app", program("launch_typed")), *typed(WARNS)[1:]]
    report = watched(*words)[1]
    assert (rules(report), report["summary"]["providers"]) == ([], ["JAX"])
    assert rules(watched("--own", "programs/wrong.cu", *words)[1]) == ["grid-too-small"]


@pytest.mark.parametrize(
    ("path", "remedy"),
    [("libc10_cuda.so", "PYTORCH_NO_CUDA_MEMORY_CACHING=1"), ("jaxlib/app", "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async")],
)
def test_a_pool_hides_the_bounds_until_its_remedy_is_taken(path, remedy):
    words = ["--own", path, copy_to(path), "equal"]
    (entry,) = watched(*words)[1]["coverage"]
    assert (entry["checked"], entry["cause"], entry["remedy"]) == ("partly", "pool", f"Set {remedy}.")
    assert causes(watched(*words, env=[remedy.split("=")])[1]) == [("fill", "followed", None)]


def checked(*words):
    result = launchcheck(*CHECK, "--require-checked", "--format", "json", *words)
    return result.returncode, [each[1:] for each in causes(json.loads(result.stdout))]


def test_check_says_what_it_did_not_follow():
    scale = ["--kernel", "scale", "--binary", FILES / "images/wrong.fatbin"]
    assert checked(*scale, "--args", "buffer:4000,1000") == (0, [("followed", None)])
    assert checked(*scale) == (1, [("partly", "no-arguments")])
    assert checked(*scale, "--args", "buffer:4000,1000", "--shared", "64K") == (1, [("no", "refused")])
    assert checked("--kernel", "scale", "--binary", FILES / "images/wrong_bare.cubin") == (1, [("no", "no-ptx")])
    assert checked() == (1, [("no", "no-binary")])
    result = launchcheck(*CHECK, *scale)
    assert (result.returncode, "its arguments were not given. Add --args" in result.stdout) == (0, True)


def test_check_tells_ptx_that_is_too_new():
    Path("k.ptx").write_text(".version 10.0\n.target sm_90\n.address_size 64\n.visible .entry k() { ret; }\n")
    assert checked("--binary", "k.ptx") == (1, [("no", "too-new")])
