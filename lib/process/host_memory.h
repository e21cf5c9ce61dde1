#pragma once

#include <cstdint>
#include <string>

#include "model/range_map.h"

namespace launchcheck {

// The parts of this process's address space that it can read, as they were when this was made. The driver's own
// reservations for the GPU are not among them.
class HostMemory {
public:
    HostMemory();
    bool holds(std::uint64_t address) const { return mappings_.holder_of(address) != nullptr; }

    // Whether both addresses are mapped from files, and not from the same one.
    bool are_of_different_files(std::uint64_t first, std::uint64_t second) const;

private:
    struct Mapping {
        std::uint64_t base = 0;
        std::uint64_t size = 0;
        std::string device;
        std::uint64_t inode = 0;
    };

    RangeMap<Mapping> mappings_;
};

}  // namespace launchcheck
