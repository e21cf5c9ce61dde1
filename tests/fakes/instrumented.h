// The fake GPU acts out an instrumented kernel: the last thread of its first block makes the instrumented kernel's last
// access, which must be a write, at FAKE_CUDA_OFFSET bytes from its first argument.

#pragma once

#include <cstddef>
#include <string_view>

#include "h100.h"

namespace fake {

struct CheckedAccess {
    unsigned code = 0;       // 0 for a kernel that is no instrumented copy.
    std::size_t bounds = 0;  // The word of the table at which they begin.
};

CheckedAccess last_access_of(std::string_view ptx);

void simulate_access(const CheckedAccess& access, const Request& request, const char* arguments, const char* table);

}  // namespace fake
