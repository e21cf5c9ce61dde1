"""Runs a case by name: `python FILE CASE bug|ok`. A case takes `bug`, and returns whether its result was right."""

import sys

CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def main():
    right = CASES[sys.argv[1]](sys.argv[2] == "bug")
    print("RESULT", "right" if right else "wrong", flush=True)
