"""Installs the build outside the checkout, and uses it from there."""

import re
from pathlib import Path

import pytest
from installed import check_main_job, check_pkg_config
from running import BUILD, DEMO, REPOSITORY, execute, succeed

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


@pytest.fixture(scope="module")
def moved_tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    succeed("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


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
