#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frameworks/providers.h"
#include "model/finding.h"

namespace launchcheck {

// From now on, tells of the tensors in PyTorch's caching allocator, and gives the launches of a backward pass the stack
// of its caller. It does nothing if PyTorch is not loaded, is not as we know it, or is watched already.
void watch_pytorch(const PoolListener& listener);

bool is_pytorch_watched();
bool is_pytorchs_pool_watched();

// The stream that PyTorch gives this thread's work to. Null for the default stream, or if there is no PyTorch.
const void* pytorch_stream(int device);

// Nothing unless Inductor has written the kernel. The Python frame of a compiled function stands on its first line. So
// these are that function's lines whose text fits the operations in the kernel's name, with the best fit first.
std::optional<std::vector<Frame>> fused_lines(std::string_view kernel, const Frame& function);

// Whether a free may have been a storage's resize_, which can give it the same address again. Only the text of its
// Python line can tell that it was not.
bool may_grow_again(const Trace* free);

// Under torch.compile, a Triton kernel of the program's is compiled from a copy in a generated file.
struct OriginalSource {
    std::string file;
    std::map<std::uint32_t, std::uint32_t> lines;  // By the copy's line. Only the kernel's own function is here.
};

// For the kernel that this thread is launching, whose first line is `copy`. Nothing for one that Inductor has written.
std::optional<OriginalSource> original_of(const std::string& kernel, const Frame& copy);

}  // namespace launchcheck
