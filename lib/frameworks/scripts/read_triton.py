"""Triton's JITFunction.run has the arguments by name."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

HAS_VARARGS = 4  # inspect.CO_VARARGS


def flattened(name: str, value: "Any") -> "Iterator[tuple[str, Any]]":
    if isinstance(value, tuple):
        for index, part in enumerate(value):
            yield from flattened(f"{name}[{index}]", part)
    else:
        yield name, value


def facts(frames: "list[FrameType]", call: "Any", array_of: "Any") -> "Iterator[tuple[Any, ...]]":
    runs = [each for each in frames if each.f_code.co_filename.endswith("triton/runtime/jit.py")]
    variables = runs[0].f_locals if runs else {}
    if "bound_args" not in variables:
        return
    yield "source", variables["self"].fn.__code__.co_filename
    yield "remedy", "Run it without TRITON_DISABLE_LINE_INFO."
    launcher = frames[0].f_code
    after_named = launcher.co_argcount + launcher.co_kwonlyargcount
    if launcher.co_flags & HAS_VARARGS and launcher.co_varnames[after_named] not in launcher.co_cellvars:
        yield "varargs", after_named
    bound = variables["bound_args"]
    for whole_name, whole in getattr(bound, "arguments", bound).items():  # Before Triton 3 it is no dict.
        for name, value in flattened(whole_name, whole):
            if array := array_of(value):
                yield ("typed array", f"`{name}`", *array)


def ptx(frames: "list[FrameType]", call: "Any") -> str:
    """Its cubins hold their own."""
    return ""
