"""python -m launchcheck"""

from __future__ import annotations

import sys

from . import command
from .command import Error

USAGE = """usage: python -m launchcheck [OPTIONS] [SCRIPT | -m MODULE | -c CODE] [ARGUMENTS]
       python -m launchcheck install-kernel [OPTIONS]

The first form runs this Python under `launchcheck run`. With no script, that Python is interactive.
The second gives Jupyter a kernel that shows each cell's findings below the cell.
`launchcheck run --help` lists the OPTIONS."""


def _flags_of_python() -> list[str]:
    """The words before `-m launchcheck`, which may also be written `-mlaunchcheck` or `-um launchcheck`."""
    arguments = command.python_arguments()
    *flags, last = arguments[: len(arguments) - len(sys.argv) + 1]
    joined = (last if last.startswith("-") else flags.pop()).partition("m")[0]
    return flags if joined == "-" else [*flags, joined]


def main(words: list[str]) -> None:
    if words[:1] in (["-h"], ["--help"]):
        print(USAGE)
    elif words[:1] == ["install-kernel"]:
        from .notebook import install_kernel

        options, rest = command.split_options(words[1:])
        if rest:
            raise Error(f"install-kernel takes only options of run, and {rest[0]!r} is none")
        print(install_kernel(options))
    else:
        options, rest = command.split_options(words)
        command.become_watched_python(options, [*_flags_of_python(), *rest])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except Error as error:
        print(f"launchcheck: {error}", file=sys.stderr)
        sys.exit(2)
