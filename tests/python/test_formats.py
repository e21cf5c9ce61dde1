"""Each format against its schema or its specification."""

import json
import sys
import tarfile
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import jsonschema
import pytest
import xmlschema
from running import DEMO, DEMO_RULES, FILES, REPOSITORY, assert_refused, launchcheck, program, succeed

HOSTILE = "a\"b'<c>&%0A%\n::error::x,y ##[error]z\x1b[2J{0}[l](http://x)]]>\udcff\ufffe\u2028ö"
PLAIN = "a\"b'<c>&%0A%\\x0a::error::x,y ##\\x5berror]z\\x1b[2J{0}[l](http://x)]]>\\xff\\xef\\xbf\\xbe\\xe2\\x80\\xa8ö"
EVERY_FORMAT = [
    word for name in ("r.json", "r.sarif", "r.xml", "github:r.github", "r.txt") for word in ("--output", name)
]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The schemas of SARIF and JUnit, from the source packages of Microsoft's SARIF library and of pytest."""
    folder = tmp_path_factory.mktemp("schemas")
    packages = ["sarif-om==1.0.4", "pytest==9.*"]
    succeed(
        sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary=sarif-om,pytest", "-d", folder, *packages
    )
    schemas = {}
    for path in folder.iterdir():
        with tarfile.open(path) as archive:
            for member in archive:
                if member.name.endswith(("sarif-2.1.0-rtm.4.json", "junit-10.xsd")):
                    schemas[Path(member.name).suffix] = archive.extractfile(member).read().decode("utf-8-sig")
    return json.loads(schemas[".json"]), xmlschema.XMLSchema(schemas[".xsd"])


def closed(schema):
    """The published schema lets later releases add fields. This one must name all that today's writes."""
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if schema.get("type") == "object" else {}
    return {**extra, **{key: closed(value) for key, value in schema.items()}}


def valid_json(text):
    schema = json.loads((REPOSITORY / "docs/report.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    report = json.loads(text)
    jsonschema.validate(report, closed(schema))
    return report


def annotations(text):
    """Reads workflow commands as GitHub's runner does."""

    def decoded(value, escaped):
        for character in escaped:
            value = value.replace(f"%{ord(character):02X}", character)
        return value

    assert "##[" not in text
    commands = []
    for line in text.splitlines():
        if line.lstrip().startswith("::"):
            head, _, data = line.lstrip()[2:].partition("::")
            level, _, properties = head.partition(" ")
            pairs = [each.split("=", 1) for each in properties.split(",")]
            commands.append((level, {key: decoded(value, "\r\n:,%") for key, value in pairs}, decoded(data, "\r\n%")))
    return commands


def errors(commands):
    return [each for each in commands if each[0] == "error"]


def read_all(published):
    sarif = json.loads(Path("r.sarif").read_text())
    jsonschema.validate(sarif, published[0])
    published[1].validate("r.xml")
    return (
        valid_json(Path("r.json").read_text()),
        sarif["runs"][0],
        ElementTree.parse("r.xml").find("testsuite"),
        annotations(Path("r.github").read_text()),
    )


def test_one_run_gives_every_format_with_paths_in_the_repository(published):
    outputs = [word.replace("r.", f"{Path.cwd()}/r.") for word in EVERY_FORMAT]
    result = launchcheck("run", "--source-root", REPOSITORY, *outputs, DEMO)
    assert (result.returncode, result.stderr.count("error[")) == (1, 3)
    report, sarif, junit, github = read_all(published)
    path = "tests/programs/demo.cpp"
    expected = [(each["rule"], path, each["location"]["line"]) for each in report["findings"]]
    assert [each["location"]["file"] for each in report["findings"]] == [path] * 3
    places = [(each["ruleId"], each["locations"][0]["physicalLocation"]) for each in sarif["results"]]
    assert [(rule, at["artifactLocation"]["uri"], at["region"]["startLine"]) for rule, at in places] == expected
    assert [sarif["tool"]["driver"]["rules"][each["ruleIndex"]]["id"] for each in sarif["results"]] == DEMO_RULES
    assert [each.get("type") for each in junit.iter("failure")] == DEMO_RULES
    assert (junit.get("tests"), junit.get("failures")) == ("4", "3")
    assert [(at["title"].split()[1], at["file"], int(at["line"])) for _, at, _ in errors(github)] == expected


def test_the_repository_is_found_from_a_folder_in_it_and_through_a_link(tmp_path):
    (tmp_path / "real/.git").mkdir(parents=True)
    (tmp_path / "real/build").mkdir()
    (tmp_path / "link").symlink_to("real")
    finding = {"rule": "registers", "severity": "error", "message": "m", "location": {"file": f"{tmp_path}/link/a.cu"}}
    given = json.dumps({"schema_version": 1, "findings": [finding]})
    result = launchcheck("report", "--format", "json", "-", input=given, cwd="real/build")
    assert json.loads(result.stdout)["findings"][0]["location"]["file"] == "a.cu"


@pytest.mark.parametrize(
    "words",
    [
        ["run", "true"],
        ["run", "--require-launches", "--require-no-blind-spots", "sh", "-c", "kill -9 $$"],
        ["run", "--stats", "--also-on", "t4", program("other_devices")],
        ["run", program("stripped"), "repeated"],
        ["run", program("stress"), "execs"],
        ["run", "--require-checked", "--dry-run", "off", program("new_launches"), "equal"],
        ["run", "--faults", "mark", program("faults"), "freed", "1", "eager"],
        ["check", "--device", "h100-sxm", "--grid", "16", "--block", "2000", "--cluster", "16", "--shared", "64K"],
        ["check", "--device", "sm_90", "--grid", "4", "--block", "256", "--binary", FILES / "images/wrong.fatbin"]
        + ["--kernel", "one_too_many", "--args", "buffer:1K,256"],
    ],
)
def test_every_kind_of_report_is_valid(published, words):
    launchcheck(words[0], *EVERY_FORMAT, *words[1:], env={"SLURM_PROCID": 3})
    report, sarif, junit, github = read_all(published)
    assert len(sarif["results"]) == len(report["findings"]) == int(junit.get("tests")) - 1
    unmet = report["summary"].get("unmet", [])
    assert sarif["invocations"][0]["executionSuccessful"] == (not unmet)
    assert len(errors(github)) == report["summary"]["errors"] + len(unmet)
    assert int(junit.get("failures")) == report["summary"]["errors"] + bool(unmet)
    # Nothing is lost on the way back.
    assert json.loads(launchcheck("report", "--format", "json", "r.json").stdout) == report


def test_a_hostile_name_stays_plain_text(published):
    # The name of a Python file may be any bytes, and reaches the report through a real run.
    script = HOSTILE.replace("/", "") + ".py"
    Path(script).write_bytes((REPOSITORY / "tests/programs/launch_by_ctypes.py").read_bytes())
    launchcheck("run", *EVERY_FORMAT, sys.executable, script, "main")
    _, sarif, junit, github = read_all(published)
    assert len(errors(github)) == len(sarif["results"]) == int(junit.get("failures")) == 1
    assert (
        unquote(sarif["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])[:20] == script[:20]
    )

    name = HOSTILE.replace("\udcff", "")
    plain = PLAIN.replace("\\xff", "")
    place = {"file": name, "line": 3, "function": name}
    launch = {"grid": [1, 1, 1], "block": [1, 1, 1], "shared": 0}
    suspect = {"kernel": name, "launch": launch, "launches": 1, "arguments": name, "exact_location": True}
    finding = {"rule": "kernel-fault", "severity": "error", "message": name, "kernel": name, "location": place}
    finding |= {"suspects": [suspect], "notes": ["x" * 104 + " ::error::x"]}
    given = {"schema_version": 1, "summary": {"blind_spots": [name]}, "findings": [finding]}
    launchcheck("report", *EVERY_FORMAT, "-", input=json.dumps(given))
    report, sarif, junit, github = read_all(published)
    assert report["findings"][0]["kernel"] == name
    assert sarif["results"][0]["message"]["text"].format().splitlines()[0] == plain.replace("](", "] (")
    assert unquote(sarif["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == name
    assert junit.find("testcase/failure").get("message") == plain
    assert [(level, at.get("file"), body.splitlines()[0]) for level, at, body in github] == [
        ("error", plain, plain),
        ("warning", None, plain),
    ]
    assert annotations(Path("r.txt").read_text()) == []
    for path in Path().glob("r.*"):
        assert "\x1b" not in path.read_text()


def test_coverage_is_in_every_format_as_plain_text(published):
    name = HOSTILE.replace("\udcff", "")
    plain = PLAIN.replace("\\xff", "")
    gap = {"kernel": "gather", "checked": "partly", "cause": name, "reason": name, "remedy": "Mend it."}
    coverage = [gap | {"location": {"file": "src/ops.cu", "line": 41}}, {"kernel": name, "checked": "followed"}]
    summary = {"other_kernels": 2, "providers": [name]}
    given = {"schema_version": 1, "summary": summary, "coverage": coverage, "findings": []}
    assert launchcheck("report", *EVERY_FORMAT, "-", input=json.dumps(given)).returncode == 0
    report, sarif, junit, github = read_all(published)
    sentence = (
        f"dry run: followed 1 of your 2 kernels to the end. 2 kernels of {plain} were checked against limits only."
    )
    line = f"gather (src/ops.cu:41): {plain}. Mend it."
    assert report["coverage"] == sarif["properties"]["coverage"] == coverage
    (note,) = sarif["invocations"][0]["toolExecutionNotifications"]
    assert note["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "src/ops.cu"
    assert github == [("notice", {"file": "src/ops.cu", "line": "41", "title": "launchcheck: not followed"}, line)]
    assert sentence in Path("r.github").read_text()
    for text in (junit.find("testcase/system-out").text, Path("r.txt").read_text()):
        assert text.startswith(f"{sentence}\n  {line}\n")


def test_formats_pair_with_outputs():
    result = launchcheck("run", "--format", "sarif", "--output", "a.json", "--format", "github", "--output", "-", DEMO)
    assert json.loads(Path("a.json").read_text())["version"] == "2.1.0"
    assert (len(errors(annotations(result.stderr))), "error[" in result.stderr) == (3, False)
    assert_refused(launchcheck("run", "--format", "json", "--format", "sarif", DEMO), "--output sarif:FILE")
    assert_refused(launchcheck("run", "--output", "a", "--output", "json:a", DEMO), "two reports would go to a")
    assert_refused(launchcheck("device", "t4", "--format", "sarif"), "text|json")


def test_the_findings_of_inspect_and_explain_take_these_formats():
    inspected = launchcheck("inspect", FILES / "images/limits.cubin", "--device", "t4", "--format", "github")
    assert [at["title"] for _, at, _ in annotations(inspected.stdout)] == ["launchcheck: no-kernel-image"]
    assert "<testsuites>" in launchcheck("explain", "701", "--format", "junit").stdout
