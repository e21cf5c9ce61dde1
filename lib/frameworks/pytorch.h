#pragma once

#include "frameworks/pool_listener.h"

namespace launchcheck {

// From now on, tells of the tensors in PyTorch's caching allocator, and gives the launches of a backward pass the stack
// of its caller. It does nothing if PyTorch is not loaded, is not as we know it, or is watched already.
void watch_pytorch(const PoolListener& listener);

bool is_pytorch_watched();

// The stream that PyTorch gives this thread's work to. Null for the default stream, or if there is no PyTorch.
const void* pytorch_stream(int device);

}  // namespace launchcheck
