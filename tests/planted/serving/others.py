"""Bugs in kernels for Pallas and cuda.core."""

import os

from case import case, main

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@case
def pallas_tail(bug):
    import jax
    import jax.numpy as jnp
    from jax.experimental import pallas as pl
    from jax.experimental.pallas import triton as plt

    def double(x, out):
        i = pl.program_id(0) * 1024 + jnp.arange(1024)
        mask = None if bug else i < 3000
        plt.store(out.at[i], plt.load(x.at[i], mask=mask) * 2, mask=mask)  # BUG

    x = jnp.ones(3000)
    shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
    out = pl.pallas_call(double, out_shape=shape, grid=(3,), compiler_params=plt.CompilerParams())(x)
    return bool((out == 2).all())


SOURCE = """
extern "C" __global__ void penalize(float* logits, const int* seen, int vocabulary, int count) {
  int token = seen[blockIdx.x * count + threadIdx.x];
  if (GUARD && token >= vocabulary) return;
  logits[blockIdx.x * vocabulary + token] -= 1;
}
"""


@case
def cuda_core_padding_token(bug):
    import cupy
    import numpy
    from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

    device = Device()
    device.set_current()
    options = ProgramOptions(arch="sm_90", define_macro=("GUARD", "0" if bug else "1"))
    kernel = Program(SOURCE, "c++", options).compile("cubin").get_kernel("penalize")
    logits = cupy.zeros((4, 1024), cupy.float32)
    seen = cupy.asarray(numpy.tile(numpy.array([*range(1, 32), 1024], numpy.int32), (4, 1)))
    device.sync()
    numbers = numpy.int32(1024), numpy.int32(32)
    launch(
        device.create_stream(), LaunchConfig(grid=4, block=32), kernel, logits.data.ptr, seen.data.ptr, *numbers
    )  # BUG
    device.sync()
    return not logits.get()[:, 0].any()


if __name__ == "__main__":
    main()
