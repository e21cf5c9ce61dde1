import pytest

pytest.register_assert_rewrite("installed", "running")

from running import ON_GPU, has_gpu, has_sm_90  # noqa: E402


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["fake", pytest.param("gpu", marks=pytest.mark.gpu)])
def driver(request):
    """The variables for the fake driver, and then for any GPU."""
    return ON_GPU if request.param == "gpu" else {}


@pytest.fixture(scope="module", params=[False, pytest.param(True, marks=pytest.mark.gpu)], ids=["fake", "gpu"])
def on_gpu(request):
    """False, and then True for an sm_90 GPU."""
    if request.param and not has_sm_90():
        pytest.skip("it needs an sm_90 GPU")
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("there is no GPU")


def pytest_sessionfinish(session, exitstatus):
    """Tells CTest that every test was skipped."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == 0 and reporter and reporter.stats.get("skipped") and not reporter.stats.get("passed"):
        session.exitstatus = 77
