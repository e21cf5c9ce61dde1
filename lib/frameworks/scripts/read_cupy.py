"""CuPy is compiled, so it has no frames. cupy.cpp gives the RawKernel that is called, its arguments and keywords."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any


def layout() -> "list[int]":
    """The objects that cupy.cpp wraps, and two in which it finds an address. Nothing until all are loaded."""
    memory, raw = sys.modules["cupy.cuda.memory"], sys.modules["cupy._core.raw"]
    owner = memory.BaseMemory()
    owner.ptr = 0x7E57AB1E00
    pointer = memory.MemoryPointer.__new__(memory.MemoryPointer)
    pointer.__init__(owner, 0)
    if not issubclass(memory.PooledMemory, memory.BaseMemory):
        return []
    KEPT[:] = [raw.RawKernel, vars(memory.MemoryPool)["malloc"], memory.PooledMemory, owner, pointer]
    return [*map(id, KEPT), owner.ptr]


KEPT: "list[Any]" = []


def labels(kernel: "Any", count: int) -> "list[str]":
    """The parameters' names, from the kernel's source if that is plain enough."""
    re = sys.modules["re"]
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", kernel.code or "")
    name = re.escape(kernel.name.split("<")[0].split("::")[-1])
    heads = set(re.findall(rf"__global__[^;{{}}]*?\b{name}\s*\(([^()]*)\)", code))
    parts = re.sub(r"<[^<>]*>|\[[^\]]*\]|=[^,]*", "", heads.pop()).split(",") if len(heads) == 1 else []
    names = [found[1] for each in parts if (found := re.search(r"\w[\s*&]+([A-Za-z_]\w*)\s*$", each))]
    return [f"`{each}`" for each in names] if len(names) == count else [f"argument {each}" for each in range(count)]


def facts(frames: "list[FrameType]", call: "Any", array_of: "Any") -> "Iterator[tuple[Any, ...]]":
    kernel, arguments, keywords = call
    if kernel is None:
        return
    yield "source", frames[0].f_code.co_filename
    yield "remedy", 'Compile it with options=("-lineinfo",).' if kernel.code else "Build it with -lineinfo."
    values = arguments[2] if len(arguments) > 2 else keywords["args"]
    numpy = sys.modules["numpy"]
    for index, (label, value) in enumerate(zip(labels(kernel, len(values)), values)):
        if array := array_of(value):
            yield ("array", label, *array)
            yield "scalar", label, index, "array", 8, array[0]
        elif isinstance(value, (int, float, numpy.integer, numpy.floating)):
            number = numpy.asarray(value)
            yield "scalar", label, index, number.dtype, number.itemsize, number.item() + 0


def ptx(frames: "list[FrameType]", call: "Any") -> str:
    """Compiles it again as CuPy did before it cached the cubin. The layer for NVRTC sees the PTX."""
    kernel = call[0]
    if kernel is None or not kernel.code or kernel.backend != "nvrtc":
        return ""
    state = kernel.__getstate__()
    options = getattr(sys.modules["cupy._core.core"], "assemble_cupy_compiler_options", tuple)(kernel.options)
    compiler = sys.modules["cupy.cuda.compiler"]
    compile_source = getattr(compiler, "_compile_using_nvrtc_no_warning", compiler.compile_using_nvrtc)
    compile_source(
        kernel.code, (*options, "-ftz=true"), name_expressions=state["name_expressions"], cache_in_memory=True
    )
    return ""
