"""Each example of docs/rules.md: the wrong form breaks its rule, and the mended form breaks none.

The examples run on the fake driver, and also on an sm_90 GPU if there is one.
"""

import importlib.util
import json
import re
import signal
import sys
from pathlib import Path

import pytest
from running import FILES, ON_GPU, REPOSITORY, SAMPLES, TOOL, built_app, rules, succeed, watched
from test_frameworks import CUPY, FAKES, TORCH

RULES = {each["id"]: each for each in json.loads(succeed(TOOL, "explain", "rules", "--format", "json"))["rules"]}
EXAMPLES = {name: each["example"] for name, each in RULES.items() if "example" in each}
IN_PYTHON = {
    "argument-type": CUPY + "source, n, x, y = SOURCE, 1000, ndarray(1000), ndarray(1000)\n",
    "tensor-layout": TORCH,
}
# The one mistake of these examples breaks a second rule.
ALSO = {"swapped-grid-block": {"block-threads"}, "bad-pointer": {"kernel-fault"}}
FAULT_ON_GPU = {"misaligned-access", "shared-overrun"}
STOPPED = {"kernel-hang": "SIGKILL", "host-access": "SIGSEGV"}
FORMS = {"wrong": "-", "mended": "+"}


def lines_of(name, form):
    return "".join(line[1:] + "\n" for line in EXAMPLES[name].splitlines() if line[:1] in ("", " ", FORMS[form]))


COMMANDS = [name for name in EXAMPLES if lines_of(name, "wrong").startswith("nvcc ")]
IN_CUDA = [name for name in EXAMPLES if name not in IN_PYTHON and name not in COMMANDS]


@pytest.fixture(scope="module")
def all_in_one(tmp_path_factory, on_gpu):
    """Takes a rule and a form. An example's kernel stands before its empty line."""
    source, cases = '#include "rule_examples.h"\n', ""
    for name in IN_CUDA:
        for form in FORMS:
            kernel, _, host = lines_of(name, form).rpartition("\n\n")
            space = f"{name.replace('-', '_')}_{form}"
            source += (
                f"namespace {space} {{\n{kernel}\nstruct Example : Surroundings {{ void run() {{\n{host}}} }}; }}\n"
            )
            cases += f'if (argv[1] == std::string{{"{name} {form}"}}) return {space}::Example{{}}.run(), 0;\n'
    source += f"int main(int, char** argv) {{\n{cases}return 1; }}\n"
    flags = ["-arch=sm_90", f"-I{SAMPLES}", f"-I{REPOSITORY}/tests", f'-DTEST_FILES="{FILES}"', "app.cu"]
    return built_app(tmp_path_factory.mktemp("examples"), source, *flags, on_gpu=on_gpu)


def report_on(name, form, all_in_one, on_gpu):
    words, variables = [all_in_one, f"{name} {form}"], ON_GPU if on_gpu else {}
    if name in IN_PYTHON and on_gpu:
        if not all(map(importlib.util.find_spec, ["cupy", "torch", "triton"])):
            pytest.skip("it needs CuPy, PyTorch and Triton")
        Path("example.py").write_text((SAMPLES / "rule_examples.py").read_text() + lines_of(name, form))
        words = [sys.executable, "-B", "example.py"]
    elif name in IN_PYTHON:
        Path("example.py").write_text(IN_PYTHON[name] + lines_of(name, form))
        words, variables = [sys.executable, "-B", "example.py"], FAKES
    elif name in COMMANDS:
        source = "__global__ void kernel() {}\nint main() { kernel<<<1, 1>>>(); }\n"
        words = [built_app(Path.cwd(), source, *lines_of(name, form).split()[1:], on_gpu=on_gpu)]
    status, report = watched(*(["--hang-timeout", 1] if name == "kernel-hang" else []), *words, env=variables)
    if name in STOPPED and form == "wrong":
        assert status == 128 + signal.Signals[STOPPED[name]]
    else:
        assert report["summary"]["exit_status"] == 0
    return report


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_wrong_form_breaks_the_rule_on_one_of_its_lines(name, all_in_one, on_gpu):
    if on_gpu and name == "local-memory" and "H100" not in succeed(TOOL, "device", "0", env=ON_GPU):
        pytest.skip("the example needs more memory than an H100 has, and this GPU may have that much")
    report = report_on(name, "wrong", all_in_one, on_gpu)
    faults = {"kernel-fault"} if on_gpu and name in FAULT_ON_GPU else set()
    assert set(rules(report)) == {name} | ALSO.get(name, faults)
    finding = report["findings"][rules(report).index(name)]
    assert finding["severity"] == ("warning" if name == "failed-call" else RULES[name]["severity"])
    place = finding.get("witness", {}).get("location", finding["location"])
    if name in IN_CUDA:
        assert place["source"].removesuffix("...") in lines_of(name, "wrong")


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_mended_form_breaks_none(name, all_in_one, on_gpu):
    assert rules(report_on(name, "mended", all_in_one, on_gpu)) == []


def test_the_page_has_a_section_for_each_rule_with_its_severity():
    sections = re.findall(r"^### (.*)\n\n\*\*(\w+)\.\*\* ", (REPOSITORY / "docs/rules.md").read_text(), re.MULTILINE)
    assert sorted(sections) == sorted((name, each["severity"].capitalize()) for name, each in RULES.items())
    assert set(RULES) - set(EXAMPLES) == {"cuda-start", "unexplained-refusal"}


def test_explain_prints_the_section():
    assert succeed(TOOL, "explain", "cluster-grid") == (
        "error[cluster-grid]: The grid is not a whole number of clusters on every axis.\n\n"
        "     __global__ void __cluster_dims__(4, 1, 1) grouped() {}\n\n"
        "   - grouped<<<10, 256>>>();\n"
        "   + grouped<<<12, 256>>>();\n\n"
        "   = It stays silent for a kernel with `__block_size__`, whose grid counts clusters and not blocks.\n"
        "next: launchcheck run PROGRAM\n"
    )
