"""Installs each package outside the checkout, and does the main job from there."""

import json
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from running import BUILD, DEMO, DEMO_RULES, REPOSITORY, SAMPLES, execute, program, rules, succeed

PROJECT = """cmake_minimum_required(VERSION 3.22)
project(theirs CXX)
enable_testing()
find_package(launchcheck 0.1 REQUIRED)
add_executable(example {repository}/docs/example.cpp)
target_link_libraries(example PRIVATE launchcheck::launchcheck)
add_test(NAME unwrapped COMMAND {demo})

launchcheck_wrap_tests(--fail-on warning)
add_test(NAME named COMMAND {demo})
add_test(positional {demo})
add_test(NAME target COMMAND example)
add_test(NAME words COMMAND sh -c [[test "$0|$1|$2" = "a;b||c d"]] "a;b" "" "c d" WORKING_DIRECTORY /)

find_package(GTest REQUIRED)
include(GoogleTest)
file(WRITE ${{CMAKE_BINARY_DIR}}/found.cpp
     "#include <gtest/gtest.h>\\nTEST(Found, Demo) {{ EXPECT_EQ(std::system(\\"{demo}\\"), 0); }}")
add_executable(found ${{CMAKE_BINARY_DIR}}/found.cpp)
target_link_libraries(found PRIVATE GTest::gtest_main)
gtest_discover_tests(found)
"""


def check_main_job(prefix):
    result = execute(prefix / "bin/launchcheck", "run", "--format", "json", DEMO)
    report = json.loads(result.stderr)
    assert (result.returncode, rules(report)) == (1, DEMO_RULES)
    assert report["findings"][0]["location"]["file"].endswith("demo.cpp")
    assert (
        succeed(prefix / "bin/launchcheck", "run", "printenv", "LD_PRELOAD").strip()
        == f"{prefix}/lib/liblaunchcheck.so"
    )


def check_pkg_config(prefix, *flags):
    found = succeed(
        "pkg-config", "--cflags", "--libs", "launchcheck", env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
    )
    succeed("g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", *flags, REPOSITORY / "docs/example.cpp", *found.split())
    assert succeed("./a.out", env={"LD_LIBRARY_PATH": prefix / "lib"}) == succeed(program("api_example"))


def check_environment(folder):
    check_main_job(folder)
    succeed(folder / "bin/pip", "install", "pytest")
    samples = shutil.copytree(SAMPLES, "samples")
    result = execute(folder / "bin/pytest", "--launchcheck", "-k", "mistake or good", f"{samples}/launches.py")
    assert "6 failed, 6 passed" in result.stdout, result.stdout + result.stderr


@pytest.fixture(scope="module")
def moved_tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def release():
    if not any(map(shutil.which, ("micromamba", "mamba", "conda"))):
        pytest.skip("a release needs micromamba, mamba or conda")
    paths = [Path(line) for line in succeed(REPOSITORY / "tool/package/release", timeout=1200).splitlines()[-2:]]
    return {path.suffix: path for path in paths}


@pytest.fixture
def environment(tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


def test_an_installed_tree_works_after_it_is_moved(moved_tree):
    check_main_job(moved_tree)
    check_pkg_config(moved_tree)


def test_a_project_finds_it_links_to_it_and_wraps_its_tests(moved_tree):
    Path("CMakeLists.txt").write_text(PROJECT.format(repository=REPOSITORY, demo=DEMO))
    succeed("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={moved_tree}")
    succeed("cmake", "--build", "build")
    assert "The largest block has 768 threads." in succeed("build/example")
    output = execute("ctest", "--test-dir", "build", "--verbose").stdout
    outcomes = dict(re.findall(r"Test +#\d+: (\S+) \.+[ *]+(\w+)", output))
    failed = {"named", "positional", "Found.Demo"}
    assert outcomes == {
        name: "Failed" if name in failed else "Passed" for name in failed | {"unwrapped", "target", "words"}
    }
    assert output.count("launchcheck: ") == 5


def test_the_man_page_is_sound_and_has_every_option(moved_tree):
    page = moved_tree / "share/man/man1/launchcheck.1"
    succeed("mandoc", "-T", "lint", "-W", "error", page)
    text = re.sub(".\b", "", succeed("mandoc", "-T", "ascii", page))
    for option in re.findall(r"--[a-z-]+", succeed(moved_tree / "bin/launchcheck", "run", "--help")):
        assert option == "--help" or option in text


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("re", "report"),
        ("run --fail-on w", "warning"),
        ("run --als", "--also-on"),
        ("explain shared-l", "shared-limit"),
    ],
)
def test_bash_completes(moved_tree, line, offered):
    script = f'. "$0"; COMP_WORDS=(launchcheck {line}); COMP_CWORD={line.count(" ") + 1}; _launchcheck'
    script += '; echo "${COMPREPLY[*]}"'
    assert succeed("bash", "-c", script, moved_tree / "share/bash-completion/completions/launchcheck") == offered + "\n"


def test_zsh_completes(moved_tree):
    script = f"""zmodload zsh/zpty; zpty z zsh -f
        zpty -w z 'fpath+={moved_tree}/share/zsh/site-functions; autoload compinit; compinit -uD'
        zpty -w z 'launchcheck() {{ echo "<$*>" }}'
        zpty -w z $'launchcheck rep\\t--fail-\\tw\\t'; zpty -r z out '*<rep*>*'; echo $out"""
    assert "<report --fail-on warning>" in succeed("zsh", "-fc", script, timeout=60)


def test_the_release_needs_only_glibc_2_28(release):
    assert "py3-none-manylinux_2_28_" in release[".whl"].name
    zipfile.ZipFile(release[".whl"]).extractall()
    binaries = [path for path in Path().rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    assert sorted(path.name for path in binaries) == ["launchcheck", "liblaunchcheck.so", "liblaunchcheck_api.so"]
    for path in binaries:
        headers = succeed("objdump", "-p", path)
        needed = re.findall(r"0x\w+ 0x\w+ \d+ (\S+)", headers.partition("Version References:")[2])
        assert needed and all(re.fullmatch(r"GLIBC_2\.(\d|1\d|2[0-8])(\.\d+)?", each) for each in needed), needed
        for library in re.findall(r"NEEDED +(\S+)", headers):
            assert library.startswith(("libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so", "ld-linux"))
        assert "RPATH" not in headers and "RUNPATH" not in headers


def test_the_tarball(release, tmp_path):
    with tarfile.open(release[".gz"]) as archive:
        top = archive.getnames()[0]
    succeed("tar", "xf", release[".gz"])
    check_main_job(tmp_path / top)
    check_pkg_config(tmp_path / top, "-D_GLIBCXX_USE_CXX11_ABI=0")


def test_the_wheel(release, environment):
    succeed(environment / "bin/pip", "install", "--no-index", release[".whl"])
    check_environment(environment)


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="this is no clone")
def test_a_git_url(environment):
    quickly = "--config-settings=cmake.define.CMAKE_BUILD_TYPE=None"
    succeed(environment / "bin/pip", "install", quickly, f"git+file://{REPOSITORY}", timeout=1200)
    check_environment(environment)
