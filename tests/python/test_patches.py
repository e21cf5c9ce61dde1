"""--gpu-checks=all for kernels with no PTX, with a fake of the Sanitizer API and on a GPU with the real one."""

import shutil
from pathlib import Path

import pytest
from running import FILES, ON_GPU, REPOSITORY, launchcheck, marked_line, program, rules, watched

PATCHED = program("patched")
OWN = FILES / "images/patched.cubin"
FAKE_API = {"LAUNCHCHECK_SANITIZER_PATH": FILES / "fake/sanitizer"}
LAUNCH_LINE = marked_line(REPOSITORY / "tests/programs/patched.cpp", "launch")


@pytest.fixture
def installed():
    Path("site-packages/kernels").mkdir(parents=True)
    return Path(shutil.copy(OWN, "site-packages/kernels")).absolute()


def skip_without_library(report):
    if any("libsanitizer-public.so was not found" in each for each in report["summary"]["blind_spots"]):
        pytest.skip("it needs NVIDIA's Sanitizer API")


@pytest.fixture
def run(on_gpu):
    def with_words(*words, options=()):
        report = watched("--gpu-checks=all", *options, PATCHED, *words, env=ON_GPU if on_gpu else FAKE_API)[1]
        skip_without_library(report)
        assert report["summary"]["blind_spots"] == []
        return report

    return with_words


def counts(report):
    return report["summary"]["launches_patched"], report["summary"]["launches_not_patched"]


@pytest.mark.parametrize("how", ["launch", "graph"])
def test_the_last_element_is_good_and_the_next_is_an_overrun(run, installed, how):
    report = run(installed, "patched_write", 252, how)
    assert (rules(report), report["summary"]["other_kernels_on_gpu"]) == ([], 1)
    assert counts(report) == (2 if how == "graph" else 1, 0)

    (finding,) = run(installed, "patched_write", 256, how)["findings"]
    assert (finding["rule"], finding["severity"], finding["kernel"]) == ("buffer-overrun", "error", "patched_write")
    assert finding["message"].endswith(" writes byte 256 of the allocation of argument 0, which has 256")
    assert (finding["witness"]["thread"], finding["launch"]["block"]) == ([31, 0, 0], [32, 1, 1])
    assert finding["location"]["line"] == LAUNCH_LINE
    assert finding["witness"]["location"]["function"] == "patched_write"


def test_a_finding_has_the_kernels_line_where_the_cubin_has_lines(on_gpu):
    words = ["--gpu-checks=all", "--dry-run", "off", PATCHED, FILES / "images/patched_lines.cubin", "patched_recursing"]
    report = watched(*words, 256, "launch", env=ON_GPU if on_gpu else FAKE_API)[1]
    skip_without_library(report)
    (finding,) = report["findings"]
    store = marked_line(REPOSITORY / "tests/programs/patched.cu", "store")
    # The fake GPU's access is the kernel's first instruction.
    assert finding["witness"]["location"]["line"] == (store if on_gpu else store - 2)


def test_a_neighbour_is_overrun_only_by_an_instruction_that_was_in_the_buffer(run, installed):
    (finding,) = run(installed, "patched_read", 2304, "launch")["findings"]
    assert "reads byte 2304 of the allocation of argument 0" in finding["message"]
    assert finding["notes"][0] == "That is 2048 bytes past its end."
    assert rules(run(installed, "patched_apart", 2304, "launch")) == []


@pytest.mark.parametrize(
    ("kernel", "offset", "severity", "words"),
    [
        ("patched_write", 1 << 40, "error", "writes byte 1099511627776 of the allocation of argument 0"),
        ("patched_apart", 1 << 40, "warning", "this one is only the nearest"),
        ("patched_read", -4 << 31, "error", "that is index -2147483648, which is near -2^31"),
        ("patched_write", 4 << 32, "error", "that is index 4294967296, which is near 2^32"),
    ],
)
def test_an_access_is_reported_before_the_fault_that_it_leads_to(run, installed, kernel, offset, severity, words):
    access, fault = run(installed, kernel, offset, "launch")["findings"]
    assert (access["rule"], access["severity"], fault["rule"]) == ("buffer-overrun", severity, "kernel-fault")
    assert words in " ".join([access["message"], *access["notes"]])
    assert (fault["fix"]["text"] == "First mend what the GPU checks found: that is the likely cause.") == (
        severity == "error"
    )


def test_a_misaligned_access_has_its_offset(run, installed):
    report = run(installed, "patched_write", 6, "launch")
    assert rules(report) == ["misaligned-access", "kernel-fault"]
    assert "writes 4 bytes at byte 6 of the allocation of argument 0" in report["findings"][0]["message"]


def test_shared_memory_ends_where_the_launch_says(run):
    assert rules(run(OWN, "patched_shared", 252, "launch")) == []
    finding = run(OWN, "patched_shared", 256, "launch")["findings"][0]
    assert finding["rule"] == "shared-overrun"
    assert finding["message"].endswith("writes byte 256 of the block's shared memory, which has 256")


@pytest.mark.parametrize("how", ["launch", "graph"])
def test_own_kernels_are_patched_in_every_launch_and_others_in_a_few(run, installed, how):
    each = 2 if how == "graph" else 1
    own = run(OWN, "patched_write", 0, how, 9)
    assert (counts(own), own["coverage"][0]["bounds"]) == ((10 * each, 0), {"checked": "gpu"})
    assert counts(run(installed, "patched_write", 0, how, 9)) == (each, 9 * each)
    for options in ["--own", "patched_write"], ["--require-checked"]:
        report = run(installed, "patched_write", 0, how, 9, options=options)
        assert (counts(report), report["summary"].get("unmet", [])) == ((10 * each, 0), [])


def test_a_launch_with_a_new_number_is_patched_and_so_is_a_rare_repeat(run, installed):
    report = run(installed, "patched_write", 256, "launch", 33000)
    assert (rules(report), counts(report)) == (["buffer-overrun"], (3, 32998))


def test_more_launches_than_there_is_room_for_at_once_are_all_patched(run):
    report = run(OWN, "patched_write", 256, "launch", 9000)
    assert (rules(report), counts(report)) == (["buffer-overrun"], (9001, 0))


def test_a_rare_replay_is_patched_again(run, installed):
    report = run(installed, "patched_write", 0, "graph", 600)
    assert (rules(report), counts(report)) == ([], (4, 1198))


def test_a_graph_that_was_built_from_unpatched_code_is_never_patched(installed, on_gpu):
    words = ["--gpu-checks=all", PATCHED, installed, "patched_write", 0, "busy"]
    report = watched(*words, env=ON_GPU if on_gpu else FAKE_API)[1]
    skip_without_library(report)
    assert (rules(report), counts(report)) == ([], (0, 2))
    assert on_gpu or "a graph got its kernel at a time" in report["summary"]["blind_spots"][0]


def test_an_installed_node_that_cannot_be_instrumented_is_a_blind_spot(installed, on_gpu):
    def blind_spots(kernel):
        image = Path(shutil.copy(FILES / "images/patched_lines.cubin", installed.parent))
        report = watched("--gpu-checks=all", PATCHED, image, kernel, 0, "graph", env=ON_GPU if on_gpu else FAKE_API)[1]
        skip_without_library(report)
        return report["summary"]["blind_spots"]

    assert blind_spots("patched_recursing") == ["a graph's node with an installed kernel ran without GPU checks"]
    assert blind_spots("patched_write") == []


def test_after_a_fault_in_a_launch_that_was_passed_over_the_fix_names_the_kernel(run, installed):
    # So large a number is taken for a pointer, and does not make the launch new.
    (fault,) = run(installed, "patched_write", 1 << 40, "launch", 1)["findings"]
    assert fault["fix"]["text"] == "Run again with --gpu-checks=all --own patched_write for the bad access."
    report = run(installed, "patched_write", 1 << 40, "launch", 1, options=["--own", "patched_write"])
    assert rules(report) == ["buffer-overrun", "kernel-fault"]


def test_without_the_option_a_fault_suggests_it(installed):
    (fault,) = watched(PATCHED, installed, "patched_write", 1 << 40, "launch")[1]["findings"]
    assert fault["fix"]["text"] == "Run again with --gpu-checks=all for the bad access."


def test_a_module_is_unpatched_for_the_next_launch_unless_its_kernel_is_the_users(installed):
    def changes(image):
        words = ["run", "--gpu-checks=all", PATCHED, image, "patched_write", 0, "launch", 3]
        return launchcheck(*words, env=FAKE_API | {"FAKE_SANITIZER_LOG": 1}).stdout.split()[:-1]

    assert (changes(installed), changes(OWN)) == (["patch", "unpatch"], ["patch"])


def test_without_the_library_the_report_says_so_and_is_not_green(installed):
    words = ["--gpu-checks=all", "--sanitizer-path", ".", "--require-checked", PATCHED, installed, "patched_write"]
    status, report = watched(*words, 256, "launch")
    assert (status, rules(report), counts(report)) == (1, [], (0, 1))
    assert "libsanitizer-public.so could not be loaded from" in report["summary"]["blind_spots"][0]
    assert report["summary"]["unmet"] == ["--require-checked: 1 launch of kernels with no PTX ran without GPU checks"]


def test_a_static_runtimes_refusal_is_seen_in_place_of_cupti():
    words = [program("fake_static_12"), "product"]
    status, report = watched("--gpu-checks=all", *words, env=FAKE_API)
    assert (status, rules(report), report["summary"]["blind_spots"]) == (1, ["block-threads"], [])


# Between launches

CLEARED = "set 0 256 wait 1 0 "
WORD = "bytes {} of the allocation of argument 0"


def between_launches(on_gpu, image, steps):
    words = ["--gpu-checks=all", program("patched_streams"), image, *steps.split()]
    report = watched(*words, env=ON_GPU if on_gpu else FAKE_API)[1]
    skip_without_library(report)
    return report["findings"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("store 0 0 load 1 0", f"load reads {WORD.format('0 to 3')}, which patched_one_store on another stream"),
        ("load 1 252 store 0 252", f"store writes {WORD.format('252 to 255')}, which patched_one_load on another"),
        ("load 1 0 set 0 8", "a memset writes bytes 0 to 3 of an allocation of 256 bytes, which patched_one_load"),
        ("set 0 8 load 1 0", f"load reads {WORD.format('0 to 3')}, which a memset on another stream may still"),
        ("store 0 0 wait 1 0 load 1 0", None),
        ("load 0 0 load 1 0", None),
        ("add 0 0 add 1 0", None),
        ("store 0 0 load 1 252", None),
        ("set 0 8 load 1 252", None),
    ],
)
@pytest.mark.parametrize("is_own", [False, True])
def test_launches_race_where_they_meet_at_an_end_of_a_buffer(on_gpu, installed, is_own, steps, message):
    findings = between_launches(on_gpu, OWN if is_own else installed, CLEARED + steps)
    assert [(each["rule"], message in each["message"]) for each in findings] == [("stream-race", True)] * bool(message)


def test_an_own_kernel_with_an_atomic_operation_may_be_waiting_for_the_other_side(on_gpu, installed):
    steps = CLEARED + "add 1 0 set 0 4"
    assert between_launches(on_gpu, OWN, steps) == []
    assert [each["rule"] for each in between_launches(on_gpu, installed, steps)] == ["stream-race"]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("load 0 0", f"reads {WORD.format('0 to 3')}, which nothing has written"),
        ("add 0 0", f"atomically updates {WORD.format('0 to 3')}, which nothing has written"),
        ("set 0 64 load 0 252", f"reads {WORD.format('252 to 255')}, which nothing has written"),
        ("set 0 64 load 0 0", None),
        ("set 0 253 load 0 252", None),
        ("store 0 0 load 0 0", None),
    ],
)
def test_an_own_kernel_may_not_read_an_unwritten_end(on_gpu, installed, steps, message):
    said = [(each["rule"], each["message"].endswith(message)) for each in between_launches(on_gpu, OWN, steps)]
    assert said == [("uninitialized-read", True)] * bool(message)
    assert between_launches(on_gpu, installed, steps) == []
