"""A few of the driver's calls through ctypes, for the short programs that tests write."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"
# It adds 1 to a word for each thread.
BUMP = """.visible .entry bump(.param .u64 p) { .reg .b32 %r<2>; .reg .b64 %d<2>;
ld.param.u64 %d0, [p]; mov.u32 %r0, %tid.x; mad.wide.u32 %d1, %r0, 4, %d0;
ld.global.u32 %r1, [%d1]; add.s32 %r1, %r1, 1; st.global.u32 [%d1], %r1; ret; }"""
# The same, into a second buffer.
COPY = """.visible .entry copy(.param .u64 p, .param .u64 q) { .reg .b32 %r<2>; .reg .b64 %d<4>;
ld.param.u64 %d0, [p]; ld.param.u64 %d2, [q]; mov.u32 %r0, %tid.x;
mad.wide.u32 %d1, %r0, 4, %d0; mad.wide.u32 %d3, %r0, 4, %d2;
ld.global.u32 %r1, [%d1]; add.s32 %r1, %r1, 1; st.global.u32 [%d3], %r1; ret; }"""


def made(call, *arguments):
    handle = c_void_p()
    assert call(byref(handle), *arguments) == 0
    return handle


def start(device=0):
    cuda.cuInit(0)
    context = made(cuda.cuDevicePrimaryCtxRetain, device)
    cuda.cuCtxSetCurrent(context)
    return context


def kernel(name="bump", code=HEAD + BUMP):
    return made(cuda.cuModuleGetFunction, made(cuda.cuModuleLoadData, code.encode()), name.encode())


def zeros(size=1024):
    buffer = made(cuda.cuMemAlloc_v2, c_size_t(size))
    cuda.cuMemsetD8_v2(buffer, 0, c_size_t(size))
    cuda.cuCtxSynchronize()
    return buffer


def filled(numbers, kind=ctypes.c_int):
    buffer = made(cuda.cuMemAlloc_v2, c_size_t(len(numbers) * ctypes.sizeof(kind)))
    refill(buffer, numbers, kind)
    return buffer


def refill(buffer, numbers, kind=ctypes.c_int):
    packed = (kind * len(numbers))(*numbers)
    assert cuda.cuMemcpyHtoD_v2(buffer, packed, c_size_t(ctypes.sizeof(packed))) == 0
    cuda.cuCtxSynchronize()


def launch(function, *arguments, grid=1, block=256, stream=None):
    values = [c_uint64(each) if isinstance(each, int) else each for each in arguments]
    pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
    return cuda.cuLaunchKernel(function, grid, 1, 1, block, 1, 1, 0, stream, pointers, None)
