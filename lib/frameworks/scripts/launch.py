"""Describes the launch that this thread is in. It runs within the program's own interpreter, from 3.8 on.

It imports nothing, not even for its annotations, and changes nothing of the program's. Each reader has `facts` and
`ptx`, which give nothing for another framework's launch. python_launch.cpp lists the facts.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

READERS: "dict[str, dict[str, Any]]" = {}


def array_of(value: "Any") -> "tuple[int, Any, int, Any, Any] | None":
    """Its address, type, bytes for each element, shape, and strides in bytes."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor):
        with torch._C.DisableTorchFunction():
            size = value.element_size()
            return value.data_ptr(), value.dtype, size, value.shape, [size * each for each in value.stride()]
    if cupy and isinstance(value, cupy.ndarray):
        return value.data.ptr, value.dtype, value.itemsize, value.shape, value.strides
    return None


def innermost_frames() -> "list[FrameType]":
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe()
    while frame and len(frames) < 4:
        if not frame.f_code.co_filename.startswith("<launchcheck"):
            frames.append(frame)
        frame = frame.f_back
    return frames


def describe(*call: "Any") -> str:
    """A line for each fact, with tabs between its fields."""
    frames = innermost_frames()
    facts = [fact for reader in READERS.values() for fact in reader["facts"](frames, call, array_of)]
    return "".join("\t".join(map(field, fact)) + "\n" for fact in facts)


def field(value: "Any") -> str:
    if isinstance(value, (tuple, list)):
        return ",".join(map(str, value))
    return str(value).replace("\t", " ").replace("\n", " ")


def ptx(*call: "Any") -> str:
    frames = innermost_frames()
    return "".join(reader["ptx"](frames, call) for reader in READERS.values())


def cupy_layout(*_: "Any") -> str:
    return field(READERS["<launchcheck cupy>"]["layout"]())


def code_of(handler: "Any") -> "Any":
    """What runs first when a function, a method, a partial or a callable object is called."""
    partial = getattr(sys.modules.get("functools"), "partial", ())
    while isinstance(handler, partial):
        handler = handler.func
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)


def is_from_signal(error: Exception) -> bool:
    signals = sys.modules["_signal"]
    handlers = [code_of(signals.getsignal(number)) for number in range(1, signals.NSIG)]
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code not in handlers:
        entry = entry.tb_next
    return entry is not None


def ask(name: str, *call: "Any") -> bytes:
    # Under torch.compile, Dynamo would try to compile these functions too.
    set_hook = getattr(sys.modules.get("torch._C._dynamo.eval_frame"), "set_eval_frame", id)
    hook = set_hook(None)
    try:
        answer: str = globals()[name](*call)
        return answer.encode(errors="surrogateescape")
    except Exception as error:
        if is_from_signal(error):
            raise
        return b""  # The framework is not as we know it.
    finally:
        set_hook(hook)
