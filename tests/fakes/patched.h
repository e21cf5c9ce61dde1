// The fake GPU acts out the kernels of programs/patched.cu, with the real check where their launch is patched.

#pragma once

#include "objects.h"

namespace fake {

// The fake Sanitizer API sets the fake driver's one instance, fake_launch_tracing. It returns the patches' data, or 0.
using LaunchTracing = CUdeviceptr (*)(const CUgraphNode_st& work, std::uint64_t grid);

// Tells the Sanitizer API of any kernel. Returns its fault, if it has one.
CUresult run_patched(const CUgraphNode_st& work);

}  // namespace fake

extern "C" fake::LaunchTracing fake_launch_tracing;
