"""Launches through ctypes, for the fake driver and a GPU alike."""

import ctypes
import functools

PTX = b""".version 6.0
.target sm_50
.address_size 64
.entry add() { ret; }
.entry fault_by_pointer(.param .u64 p) { .reg .u64 a; ld.param.u64 a, [p]; st.global.u32 [a], 1; ret; }
"""
cuda = ctypes.CDLL("libcuda.so.1")


@functools.cache
def function(name):
    context, module, found = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    cuda.cuModuleLoadData(ctypes.byref(module), PTX)
    cuda.cuModuleGetFunction(ctypes.byref(found), module, name)
    return found


def launch(threads):
    return cuda.cuLaunchKernel(function(b"add"), 1, 1, 1, threads, 1, 1, 0, None, None, None)


def fault():
    """Nothing waits for it."""
    null = ctypes.c_void_p()
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(null))
    cuda.cuLaunchKernel(function(b"fault_by_pointer"), 1, 1, 1, 1, 1, 1, 0, None, arguments, None)


def work():
    assert launch(32) == cuda.cuCtxSynchronize() == 0
