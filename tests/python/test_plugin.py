"""pytest --launchcheck, from the source tree."""

import sys
from pathlib import Path

import pytest
from running import FROM_SOURCE, PLUGIN, SAMPLES, execute, run_suite


@pytest.mark.parametrize("workers", [0, 4])
def test_the_test_in_which_a_finding_arose_fails(workers, driver):
    result, outcomes = run_suite("--launchcheck", "-n", workers, SAMPLES / "launches.py", env=driver)
    assert (result.returncode, len(outcomes)) == (1, 20), result.stdout + result.stderr
    assert {name: kind for name, (kind, _) in outcomes.items()} == {
        name: name.partition("[")[0].rpartition("_")[2] for name in outcomes
    }
    assert "error[block-threads]: a block of 2000 threads" in outcomes["test_the_same_mistake_failed[5]"][1]
    assert "expected block-threads, and found none" in outcomes["test_expected_in_vain_failed"][1]
    assert " in 21 launches." in result.stdout


@pytest.mark.parametrize("workers", [0, 4])
def test_a_fault_is_blamed_on_its_own_test_alone(workers, driver):
    result, outcomes = run_suite("--launchcheck", "-n", workers, SAMPLES / "faults.py", env=driver)
    assert [name for name, (kind, _) in outcomes.items() if kind in ("failed", "error")] == ["test_guilty"]
    assert "error[kernel-fault]" in outcomes["test_guilty"][1]
    skipped = [text for kind, text in outcomes.values() if kind == "skipped"]
    assert all("lost its CUDA context to a fault in" in text and "test_guilty" in text for text in skipped)
    assert workers or len(skipped) == 16
    assert (outcomes["test_before"][0], outcomes["test_with_no_gpu"][0], result.returncode) == ("passed", "passed", 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_finding_outside_any_test_fails_the_session(workers):
    Path("conftest.py").write_text("import kernels\nkernels.launch(2000)\n")
    Path("test_it.py").write_text("def test_it(): print('to the capture')\n")
    result, outcomes = run_suite("--launchcheck", "--confcutdir=.", "-n", workers, "test_it.py")
    assert (result.returncode, outcomes) == (1, {"test_it": ("passed", "")})
    assert result.stdout.count("In code outside any test:\nerror[block-threads]") == 1


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("early", ["", "import kernels\nkernels.launch(32)\n"])
def test_a_suite_whose_mistakes_are_expected_passes(workers, early):
    Path("conftest.py").write_text(early)
    Path("test_it.py").write_text(
        "import kernels, pytest\n@pytest.mark.launchcheck_expect('block-threads')\n"
        "@pytest.mark.parametrize('threads', [2000, 3000])\ndef test_it(threads): kernels.launch(threads)\n"
    )
    result, _ = run_suite("--launchcheck", "--confcutdir=.", "-n", workers, "test_it.py")
    assert (result.returncode, "outside any test" in result.stdout, "2 passed" in result.stdout) == (0, False, True)


def test_the_variables_of_run_hold():
    Path("known").write_text("[suppress]\nrule = block-threads\nreason = Known.")
    only = ["--launchcheck", "-k", "same_mistake", SAMPLES / "launches.py"]
    assert run_suite(*only, env={"LAUNCHCHECK_SUPPRESSIONS": "known"})[0].returncode == 0
    result, _ = run_suite(*only, env={"LAUNCHCHECK_FAIL_ON": "never", "LAUNCHCHECK_OUTPUT": "r.sarif"})
    assert (result.returncode, result.stdout.count("error[block-threads]")) == (0, 1)
    assert "block-threads" in Path("r.sarif").read_text()


def test_without_the_option_it_does_nothing():
    result, _ = run_suite("--strict-markers", SAMPLES / "launches.py")
    assert (result.returncode, "launchcheck" in result.stdout.partition("\n\n")[2]) == (0, False)


def test_pytest_main_is_never_started_again():
    code = f"import pytest; print('once'); raise SystemExit(pytest.main({[*PLUGIN, '--launchcheck']}))"
    result = execute(sys.executable, "-c", code, env=FROM_SOURCE)
    assert (result.returncode, result.stdout, "needs: launchcheck run" in result.stderr) == (4, "once\n", True)


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests are new in pytest 9")
@pytest.mark.parametrize(("threads", "status"), [(2000, 0), (64, 1)])
def test_what_is_expected_is_judged_once_for_a_test_with_subtests(threads, status):
    Path("test_it.py").write_text(f"""
import kernels, pytest
@pytest.mark.launchcheck_expect("block-threads")
def test_it(subtests):
    for threads in (32, {threads}, 32):
        with subtests.test():
            kernels.launch(threads)
""")
    result, outcomes = run_suite("--launchcheck", "test_it.py")
    assert (result.returncode, "SUBFAIL" in result.stdout, "found none" in outcomes["test_it"][1]) == (
        status,
        False,
        status,
    )


def test_a_test_may_mock_what_the_plugin_uses():
    Path("test_it.py").write_text("""
import subprocess, sys
def test_it(monkeypatch):
    subprocess.run([sys.executable, "-c", "import kernels; kernels.launch(2000)"])
    for name in "builtins.open", "subprocess.run", "subprocess.Popen":
        monkeypatch.setattr(name, None)
""")
    _, outcomes = run_suite("--launchcheck", "-p", "no:cacheprovider", "test_it.py")
    assert outcomes["test_it"][0] == "failed" and "error[block-threads]" in outcomes["test_it"][1]
