"""Tensor maps, pipelines and dependent launches in whole programs. dryrun/pipeline_test.cpp has the instructions."""

import pytest
from running import ON_GPU, REPOSITORY, SAMPLES, built_app, configured, rules, succeed, verdicts, watched

HOPPER = REPOSITORY / "tests/planted/serving/hopper.cu"
FLAGS = ["-gencode=arch=compute_90a,code=[sm_90a,compute_90a]", "app.cu"]


@pytest.fixture(scope="module")
def hopper(tmp_path_factory):
    return built_app(tmp_path_factory.mktemp("hopper"), HOPPER.read_text(), *FLAGS)


@pytest.fixture(scope="module")
def run(tmp_path_factory, on_gpu):
    """Takes a case of samples/overlapping.cu."""
    source = (SAMPLES / "overlapping.cu").read_text()
    app = built_app(tmp_path_factory.mktemp("overlapping"), source, *FLAGS, on_gpu=on_gpu)
    for form in "-cubin", "-ptx":
        succeed(configured("NVCC"), form, "-arch=sm_90a", "app.cu", cwd=app.parent)
    return lambda case, *options: watched(*options, app, case, env=ON_GPU if on_gpu else {})[1]


@pytest.mark.parametrize(
    ("case", "verdict", "words"),
    [
        ("map_too_large", "error[buffer-overrun]", "Its map has the shape [16384, 64] and begins at byte 0"),
        ("mbarrier_phase", "error[mbarrier]", "whose parity is 1. It waits with the parity 0."),
        ("mbarrier_few_bytes", "error[mbarrier]", "expects 2048 bytes, but copies send it at least 8192"),
        ("mbarrier_many_bytes", "error[mbarrier]", "The phase expects 16384 bytes, and copies have sent it 8192."),
        ("no_empty_wait", "warning[shared-race]", "a bulk copy"),
        ("no_proxy_fence", "warning[proxy-fence]", "with no fence.proxy.async after the write"),
        ("no_store_wait", "warning[shared-race]", "cp.async.bulk.wait_group.read"),
        ("stages_too_small", "error[shared-overrun]", "It is dynamic shared memory, whose size the launch gives."),
    ],
)
def test_each_mistake_in_a_pipeline_gets_its_own_finding(hopper, case, verdict, words):
    report = watched(hopper, case, "bug")[1]
    assert verdicts(report) == [verdict]
    finding = report["findings"][0]
    assert words in " ".join([finding["message"], *finding["notes"], finding["fix"]["text"]])


@pytest.mark.parametrize(
    ("case", "call"),
    [
        ("mbarrier_phase", "wait(full + s, parity);"),
        ("mbarrier_few_bytes", "load(stages"),
        ("no_empty_wait", "load(stages"),
    ],
)
def test_an_instruction_in_a_small_function_has_the_line_of_its_call(hopper, case, call):
    caller = watched(hopper, case, "bug")[1]["findings"][0]["related"][0]
    assert caller["text"].endswith("is in a function that is called here.")
    assert caller["location"]["source"].startswith(call)


def test_the_right_pipeline_is_followed_to_its_end(hopper):
    report = watched(hopper, "mbarrier_phase", "ok")[1]
    assert (rules(report), report["coverage"][0].get("cause")) == ([], None)


@pytest.mark.parametrize("case", ["reads_early", "writes_early", "reads_early_in_capture", "programmatic_edge"])
def test_a_dependent_launch_that_touches_its_predecessors_bytes_before_its_wait_is_found(run, case):
    report = run(case)
    assert verdicts(report) == ["warning[dependent-launch]"]
    assert "which the preceding launch of produce may still be" in report["findings"][0]["message"]


@pytest.mark.parametrize(
    "case", ["weights_early", "one_warp_waits", "no_overlap", "after_wait", "after_set", "plain_edge"]
)
def test_a_dependent_launch_may_do_all_else_early(run, case):
    assert rules(run(case)) == []


@pytest.mark.parametrize(("case", "count"), [("no_ptx_never_waits", 1), ("no_ptx_waits", 0), ("after_no_ptx", 1)])
def test_either_kernel_of_a_dependent_launch_may_lack_ptx(run, case, count):
    assert verdicts(run(case)) == ["warning[dependent-launch]"] * count


def test_a_graph_whose_tensor_map_points_into_freed_memory_is_a_warning(run):
    finding = run("freed_in_graph")["findings"][0]
    assert (finding["rule"], finding["severity"]) == ("graph-freed-memory", "warning")
    assert "the tensor map in argument 0" in finding["message"]


def test_gpu_checks_hold_a_box_whose_corner_comes_from_memory_against_its_tensor(run, on_gpu):
    if not on_gpu:
        pytest.skip("the fake driver runs no tensor copy")
    fits, too_large = (run(case, "--gpu-checks", "--read-data", "off") for case in ["box_512", "box_516"])
    assert (rules(fits), fits["coverage"][0]["bounds"]["checked"]) == ([], "gpu")
    assert verdicts(too_large) == ["error[buffer-overrun]"]
    assert (
        "writes byte 2063 of the allocation of the field at byte 0 of argument 0" in too_large["findings"][0]["message"]
    )


def test_a_fault_is_tied_to_a_tensor_map_that_was_refused(run, on_gpu):
    if not on_gpu:
        pytest.skip("only a GPU refuses the instruction")
    fault = run("refused_map")["findings"][-1]
    assert "but is all zeros, and the driver has refused to encode a map" in fault["suspects"][0]["evidence"][0]


@pytest.mark.parametrize(("case", "found"), [("scan_300", ["warning[divergent-barrier]"]), ("scan_512", [])])
def test_all_threads_enter_the_last_iteration_of_a_blocks_scan(run, on_gpu, case, found):
    if on_gpu and found:
        pytest.skip("this mistake hangs an H100")
    assert verdicts(run(case)) == found


@pytest.mark.parametrize(("case", "found"), [("aligned_512", []), ("aligned_513", ["error[buffer-overrun]"])])
def test_an_argument_that_is_aligned_as_a_tensor_map_is_read_where_the_driver_puts_it(run, case, found):
    report = run(case)
    assert (verdicts(report), report["coverage"][0].get("cause")) == (found, None)
