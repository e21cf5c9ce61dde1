"""--save-launches, `check --launch`, and buffers with contents in `check --args`."""

import gzip
import json
import random
import stat
import struct
from pathlib import Path

import pytest
from running import FILES, REPOSITORY, assert_refused, launchcheck, script_with_data, verdicts, watched

STORED = REPOSITORY / "tests/python/stored/gather-1.launch"
BAD_GATHER = "run('gather', zeros(256), ids_with(32, 5, 64), zeros())"


def checked(*words):
    result = launchcheck("check", "--format", "json", *words)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)


def with_checksum(content):
    digest = 0xCBF29CE484222325
    for byte in content:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return content + b"%016x" % digest


def with_head(change):
    first, head, rest = STORED.read_bytes()[:-16].split(b"\n", 2)
    fields = json.loads(head)
    change(fields)
    return with_checksum(b"\n".join([first, json.dumps(fields).encode(), rest]))


@pytest.mark.parametrize(
    "code",
    [
        BAD_GATHER,
        "run('gather', zeros(256), zeros(64), zeros())",
        "run('count_plainly', [0] * 32, zeros())",
        "run('clear_groups', filled([zeros(256).value, zeros(128).value], c_uint64), [64, 33], grid=2)",
    ],
)
def test_a_saved_launch_gives_the_same_finding_with_no_gpu(code):
    (live,) = watched("--save-launches", "a/b", *script_with_data(code))[1]["findings"]
    (file,) = Path("a/b").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert live["notes"].pop().endswith(f"launchcheck check --launch {file.absolute()}")
    (again,) = checked("--launch", file)["findings"]
    same = ["rule", "severity", "message", "kernel", "launch", "notes", "witness", "fix"]
    assert [again[key] for key in same] == [live[key] for key in same]


def test_only_launches_with_a_new_finding_are_saved():
    code = f"run('gather', zeros(256), [0] * 32, zeros())\nfor _ in range(3): {BAD_GATHER}"
    watched("--save-launches", "saved", *script_with_data(code))
    assert [each.name.split("-")[0] for each in Path("saved").iterdir()] == ["gather"]


def test_a_folder_that_cannot_be_made_is_refused_or_told_of():
    Path("taken").touch()
    assert_refused(launchcheck("run", "--save-launches", "taken/x", "true"), "cannot make taken/x")
    code = "os.rmdir('saved')\nopen('saved', 'w')\n" + BAD_GATHER
    (finding,) = watched("--save-launches", "saved", *script_with_data(code))[1]["findings"]
    assert finding["notes"][-1].startswith("The launch was not saved: ")


def test_a_launch_of_the_first_format_opens():
    report = checked("--launch", STORED)
    assert verdicts(report) == ["error[buffer-overrun]"]
    assert report["findings"][0]["notes"][0].endswith("element 5 of the allocation of argument 1, which is 64.")
    assert (report["coverage"][0]["blocks_run"], report["coverage"][0]["blocks"]) == (1, 1)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (lambda good: b"", "not a saved launch"),
        (lambda good: good[:-1], "it was cut short or changed"),
        (lambda good: good[:19], "it was cut short or changed"),
        (lambda good: good.replace(b"\n", b"\r\n"), "perhaps by a transfer as text"),
        (lambda good: good.replace(b"launch 1", b"launch 2", 1), "saved by a later launchcheck"),
        (gzip.compress, "compressed"),
        (lambda good: with_head(lambda head: head.update(ptx_bytes=1 << 40)), "it has fewer bytes than it states"),
        (lambda good: with_head(lambda head: head.update(kernel="other")), "its PTX does not hold its kernel"),
        (lambda good: with_head(lambda head: head["launch"].update(grid=[0, 1, 1])), "no GPU takes its shape"),
        (lambda good: with_head(lambda head: head["buffers"][0].update(bytes=0)), "an impossible size"),
        (lambda good: with_checksum(b"launchcheck launch 1\n" + b"[" * 100000 + b"\n"), "the saved launch is damaged"),
    ],
)
def test_a_damaged_launch_is_refused(content, reason):
    Path("bad.launch").write_bytes(content(STORED.read_bytes()))
    assert_refused(launchcheck("check", "--launch", "bad.launch"), reason)


def test_an_oversized_launch_is_refused():
    with open("huge.launch", "wb") as file:
        file.truncate((128 << 20) + 1)
    assert_refused(launchcheck("check", "--launch", "huge.launch"), "128 MiB")


def test_no_number_in_a_launch_brings_the_command_down():
    def places(value):
        for key in range(len(value)) if isinstance(value, list) else value:
            if isinstance(value[key], list | dict):
                yield from places(value[key])
            elif isinstance(value[key], int):
                yield value, key

    def scramble(head):
        for holder, key in chance.sample(list(places(head)), 2):
            holder[key] = chance.choice([0, 1, 7, 4096, 2**31, 2**32 - 1, 2**63, 2**64 - 1])

    chance = random.Random(1)
    for _ in range(60):
        Path("odd.launch").write_bytes(with_head(scramble))
        assert launchcheck("check", "--launch", "odd.launch").returncode in (0, 1, 2)


def test_a_saved_launch_takes_no_typed_one_beside_it():
    assert_refused(launchcheck("check", "--launch", STORED, "--grid", 2), "excludes")


def npy(numbers, shape, code="<i4", order=False, version=1):
    head = repr({"descr": code, "fortran_order": order, "shape": shape}).encode() + b"   \n"
    length = struct.pack("<H" if version == 1 else "<I", len(head))
    return b"\x93NUMPY" + bytes([version, 0]) + length + head + struct.pack(f"<{len(numbers)}i", *numbers)


def gather(arguments, kernel="gather_rows"):
    binary = ["--binary", FILES / "images/with_data.ptx", "--kernel", kernel]
    return ["--device", "h200", *binary, "--grid", 6, "--block", 8, "--args", arguments]


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(("wrong", "element"), [(37, "[37, 0]"), (-2, "[-2, 0]")])
def test_a_finding_gives_elements_in_the_shapes_of_their_arrays(version, wrong, element):
    Path("my table.npy").write_bytes(npy([0] * 256, (32, 8), version=version))
    Path("ids.npy").write_bytes(npy([0, 1, 2, 3, 31, wrong], (2, 3), version=version))
    (finding,) = checked(*gather("my table.npy, ids.npy, buffer:192"))["findings"]
    assert finding["message"] == f"gather_rows reads `my table{element}`, of shape [32, 8]"
    assert finding["notes"][0] == f"The index comes from `ids[1, 2]`, which is {wrong}."


def test_with_right_contents_the_kernel_is_followed_in_all_blocks():
    Path("ids.npy").write_bytes(npy([0, 1, 2, 3, 31, 31], (6,)))
    report = checked(*gather("buffer:1024,ids.npy,buffer:192"))
    (entry,) = report["coverage"]
    assert (report["findings"], entry["checked"], entry["blocks_run"], entry["blocks"]) == ([], "followed", 6, 6)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"1,2,3\n", "ids.npy: not a .npy file"),
        (b"\x93NUMPY\x01", "header is damaged"),
        (npy([1], (1,))[:30], "header is damaged"),
        (npy([1], (-1,)), "header is damaged"),
        (npy([1, 2], (3,)), "the file has 8 bytes of elements, which does not fit its type, int32[3]"),
        (npy([1, 2], (2**62, 2**62)), "does not fit its type"),
        (npy([1], (1,), ">i4"), "big-endian"),
        (npy([1, 2], (1,), "|O"), "no plain numbers"),
        (npy([1], (1,), [("x", "<i4")]), "no plain numbers"),
        (npy([], (0,)), "a buffer of no bytes"),
    ],
)
def test_a_bad_array_is_refused(content, reason):
    Path("ids.npy").write_bytes(content)
    assert_refused(launchcheck("check", *gather("buffer:1024,ids.npy,buffer:192")), reason)
