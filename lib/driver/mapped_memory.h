#pragma once

#include <cstddef>
#include <optional>

#include "driver/driver.h"

namespace launchcheck {

// Host memory, at first all zeros, that the GPU writes to. It can still be read after a fault.
struct MappedMemory {
    void* host = nullptr;
    CUdeviceptr device = 0;
    std::size_t size = 0;
};

// For the current context. It does not wait for the GPU, and is allowed in a capture.
std::optional<MappedMemory> map_for_gpu(const Driver& driver, std::size_t size);

// The context that it was mapped for must be current, or else gone.
void unmap(const Driver& driver, const MappedMemory& memory, bool context_is_gone);

}  // namespace launchcheck
