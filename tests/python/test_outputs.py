"""A report never costs the user a file, and never shows one that it should not."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from running import (
    DEMO,
    DEMO_RULES,
    FAKE_DRIVER,
    FILES,
    PRELOAD,
    TOOL,
    assert_refused,
    built_app,
    execute,
    launchcheck,
    merged,
    rules,
    script,
    watched,
)

CHECK = ["check", "--device", "h100", "--grid", "8", "--block", "256"]


def in_shell(line):
    execute("bash", "-c", line, env={"LC": TOOL, "DEMO": DEMO, "LIBRARY": PRELOAD["LD_PRELOAD"]})


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("$LC run --output /dev/stdout echo result >>log", "result\n"),
        ("$LC run --output log echo result >>log", "result\n"),
        ("$LC run --quiet --output /dev/stderr sh -c 'echo result >&2' 2>>log", "result\n"),
        ("$LC run --output /dev/fd/3 true 3>>log", ""),
        (f"$LC {' '.join(CHECK)} --output /dev/stdout >>log", ""),
        ("LD_PRELOAD=$LIBRARY LAUNCHCHECK_OUTPUT=/dev/stdout $DEMO >>log", None),
    ],
)
def test_a_report_is_added_to_what_a_stream_holds(line, printed):
    Path("log").write_text("earlier\n")
    in_shell(line)
    log = Path("log").read_text()
    assert log.startswith("earlier\n" + (execute(DEMO).stdout if printed is None else printed))
    assert log.count("\nlaunchcheck: ") == 1


def test_a_report_follows_the_programs_output_in_a_new_file():
    in_shell("$LC run --output json:/dev/stdout echo result >log")
    printed, _, report = Path("log").read_text().partition("\n")
    assert (printed, json.loads(report)["findings"]) == ("result", [])


def test_a_named_pipe_gets_one_whole_report():
    os.mkfifo("pipe")
    with subprocess.Popen(["cat", "pipe"], stdout=subprocess.PIPE) as reader:
        assert launchcheck("run", "--output", "json:pipe", DEMO, timeout=20).returncode == 1
        assert rules(json.load(reader.stdout)) == DEMO_RULES


def test_no_file_changes_if_the_program_cannot_start():
    Path("old.json").write_text("earlier")
    assert launchcheck("run", "--output", "old.json", "--output", "new.json", "./typo").returncode == 127
    assert (Path("old.json").read_text(), Path("new.json").exists()) == ("earlier", False)


def test_an_earlier_report_does_not_outlast_a_run_that_is_killed():
    Path("old.json").write_text("earlier")
    launchcheck("run", "--output", "old.json", "sh", "-c", "sleep 0.5; kill -9 $PPID")
    assert Path("old.json").read_text() == ""


@pytest.mark.parametrize(
    ("words", "what"),
    [
        (["run", "--output", "./app", "input.dat"], "a program"),
        (["run", "--output", "train.py", sys.executable, "train.py"], "an input"),
        (["run", "--output", "train.py", sys.executable, "-m", "train"], "a source file"),
        (["run", "--output", "link", "./app", "--data=input.dat"], "an input"),
        (["run", "--suppressions", "known.ini", "--output", "known.ini", "true"], "an input"),
        (["explain", "input.dat", "--output", "./input.dat"], "an input"),
        (["inspect", "k.ptx", "--output", "json:k.ptx"], "an input"),
        (["report", "r.json", "--output", "r.json"], "an input"),
        (["report", "r.json", "--write-suppressions", "known.ini", "--output", "known.ini"], "an input"),
        ([*CHECK, "--binary", "app", "--output", "app"], "an input"),
    ],
)
def test_a_report_may_not_replace_what_is_needed(words, what):
    shutil.copy(DEMO, "app")
    shutil.copy(FILES / "images/tensors.ptx", "k.ptx")
    for name, content in {"train.py": "pass", "input.dat": "error 700", "known.ini": "# none", "r.json": "{}"}.items():
        Path(name).write_text(content)
    Path("link").symlink_to("input.dat")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert_refused(launchcheck(*words), f"which is {what}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_stdin_and_the_inputs_of_a_preloaded_program_are_kept_too():
    Path("input.dat").write_text("error 700")
    with open("input.dat") as given:
        assert_refused(launchcheck("explain", "--output", "input.dat", stdin=given), "which is an input")
    result = execute(DEMO, "input.dat", env=PRELOAD | {"LAUNCHCHECK_OUTPUT": "input.dat"})
    assert (Path("input.dat").read_text(), "which is an input" in result.stderr) == ("error 700", True)


def ptx_that_names(path):
    Path("k.ptx").write_text(f""".version 8.0\n.target sm_90\n.address_size 64\n.file 1 "{Path(path).absolute()}"
    .visible .entry k(.param .u64 p) {{ .reg .b32 %r<1>; .reg .b64 %d<1>;\n.loc 1 1 1
    ld.param.u64 %d0, [p]; st.global.u32 [%d0+4000], %r0; ret; }}""")
    return [*CHECK, "--binary", "k.ptx", "--args", "buffer:4000"]


@pytest.mark.parametrize(
    ("name", "is_quoted"), [("k.cu", True), ("id_rsa", False), (".env", False), ("link.cu", False)]
)
def test_only_source_files_are_quoted(name, is_quoted):
    for each in ("k.cu", "id_rsa", ".env"):
        Path(each).write_text("the first line\n")
    Path("link.cu").symlink_to("id_rsa")
    text = launchcheck(*ptx_that_names(name)).stdout
    assert (f"{name}:1" in text, "the first line" in text) == (True, is_quoted)


def test_quoting_can_be_turned_off_in_each_command():
    def quotes(text):
        assert "block-threads" in text or "buffer-overrun" in text
        return '"source"' in text

    command = script("start(); launch(kernel(), zeros(), block=2000)")
    for options, expected in ([], True), (["--quote-source", "off"], False):
        launchcheck("run", *options, "--output-dir", f"job{expected}", "--output", "r.json", *command)
        assert quotes(Path("r.json").read_text()) == expected
        assert quotes("".join(path.read_text() for path in Path(f"job{expected}").rglob("*.jsonl"))) == expected
        assert quotes(json.dumps(merged(*options, "jobTrue")[1])) == expected
        Path("k.cu").write_text("the first line\n")
        assert quotes(launchcheck(*ptx_that_names("k.cu"), *options, "--format", "json").stdout) == expected
    variables = PRELOAD | {"LAUNCHCHECK_QUOTE_SOURCE": "off", "LAUNCHCHECK_FORMAT": "json"}
    assert not quotes(execute(*command, env=variables).stderr)


def test_a_source_that_was_changed_is_not_quoted_for_a_later_copy_of_the_program():
    source = """__global__ void k(int* x) { x[threadIdx.x] = 1; }
    int main() { int* x; cudaMalloc(&x, 4);
    k<<<1, 2>>>(x); }"""
    built_app(Path.cwd(), source, "-arch=sm_90", "app.cu")
    assert watched("./app")[1]["findings"][0]["location"]["source"] == "k<<<1, 2>>>(x); }"
    later = Path("app").stat().st_mtime + 5
    Path("app.cu").write_text("// Three\n// new\n// lines\n" + source)
    os.utime("app.cu", (later, later))
    os.utime("app", (later + 5, later + 5))
    report = watched("./app")[1]
    assert (rules(report), '"source"' in json.dumps(report)) == (["buffer-overrun"], False)


def test_no_commands_for_a_ci_system_or_a_terminal_come_through():
    hostile = "##vso[task.complete] ##teamcity[buildStatus] \u2066 \u009b"
    finding = {"rule": "block-threads", "severity": "error", "count": 1, "message": hostile}
    Path("r.json").write_text(json.dumps({"schema_version": 1, "findings": [finding]}))
    text = launchcheck("report", "r.json").stdout
    assert [part for part in ("##vso[", "##teamcity[", "\u2066", "\u009b") if part in text] == []
    as_json = launchcheck("report", "r.json", "--format", "json").stdout
    assert (as_json.isascii(), json.loads(as_json)["findings"][0]["message"]) == (True, hostile)


def test_an_interrupted_inspect_leaves_nothing_behind():
    with zipfile.ZipFile("app.whl", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        wheel.writestr("app/_C.so", DEMO.read_bytes() + bytes(200 << 20))
    Path("temporary").mkdir()
    variables = os.environ | FAKE_DRIVER | {"TMPDIR": "temporary"}
    with subprocess.Popen([TOOL, "inspect", "app.whl"], env=variables) as inspect:
        written = Path(f"/proc/{inspect.pid}/io")
        while int(written.read_text().split()[3]) < 1 << 20:
            assert inspect.poll() is None
        inspect.terminate()
    assert list(Path("temporary").iterdir()) == []
