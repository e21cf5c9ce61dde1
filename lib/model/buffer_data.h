#pragma once

#include <cstdint>
#include <string>

#include "model/range_map.h"

namespace launchcheck {

// What some bytes of global or constant memory held just before a launch.
struct BufferData {
    std::string variable;       // The symbol of a module's variable. Empty for a buffer.
    std::uint64_t address = 0;  // Of the first byte. In a variable, its offset.
    std::string bytes;
    bool may_be_written = false;  // By the launch itself.

    Extent extent() const { return {address, bytes.size()}; }
};

}  // namespace launchcheck
