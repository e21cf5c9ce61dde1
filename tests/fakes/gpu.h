// The fake GPU. It does a stream's work at once, and runs no code, but acts out the kernels of programs/faults.cu.
// After a fault it does no more work, and the next call that waits returns the error.

#pragma once

#include "objects.h"

namespace fake {

// Zero until a fault has surfaced.
inline CUresult sticky_error = CUDA_SUCCESS;

void fault(CUresult error);
bool is_busy();  // While a kernel hangs. Work that comes meanwhile is dropped.
CUresult wait_for_gpu();

// Adds the work to the stream's capture, or else does it.
CUresult submit(CUstream stream, const CUgraphNode_st& work);
void run(const CUgraphNode_st& work);

// The rules of capture for a call on a stream, and for one that waits or allocates.
CUresult check_stream(CUstream stream);
CUresult check_unsafe_call();
CUresult invalidate(CUstream stream, CUresult error);

// Fills in a launch's arguments, or says what is wrong with them.
CUresult take_arguments(CUgraphNode_st& work, void** values, void** extra, Moment moment);

CUdeviceptr allocate(std::size_t size);
bool is_reachable(CUdeviceptr address, std::size_t size);
std::size_t stack_limit();
CUresult reserve_stack(std::size_t bytes);

}  // namespace fake
