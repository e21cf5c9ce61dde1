// The fake GPU acts out a twin: the last thread of its first block makes the twin's last access, which must be a write,
// at FAKE_CUDA_OFFSET bytes from its first argument.

#pragma once

#include <cstddef>
#include <string_view>

#include "h100.h"

namespace fake {

struct TwinAccess {
    unsigned code = 0;       // 0 for a kernel that is no twin.
    std::size_t bounds = 0;  // The word of the table at which they begin.
};

TwinAccess last_access_of(std::string_view ptx);

void act_out_twin(const TwinAccess& access, const Request& request, const char* arguments, const char* table);

}  // namespace fake
