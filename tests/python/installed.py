"""What launchcheck must do wherever it is installed."""

import json

from running import DEMO, DEMO_RULES, REPOSITORY, execute, program, rules, succeed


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
