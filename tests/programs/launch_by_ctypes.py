"""Makes one bad launch from Python, with the GIL released, through a helper in the standard library."""

import ctypes
import functools
import sys
import threading

PTX = b".version 6.0\n.target sm_50\n.address_size 64\n.entry add() { ret; }"
cuda = ctypes.CDLL("libcuda.so.1")


def größe():
    context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    cuda.cuModuleLoadData(ctypes.byref(module), PTX)
    cuda.cuModuleGetFunction(ctypes.byref(function), module, b"add")
    launch = functools.singledispatch(cuda.cuLaunchKernel)
    print(launch(function, 1, 1, 1, 33, 32, 1, 0, None, None, None))  # @launch


if sys.argv[1] == "thread":
    threading.Thread(target=größe).start()
else:
    größe()
