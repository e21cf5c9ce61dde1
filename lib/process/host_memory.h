#pragma once

#include <cstdint>
#include <map>

namespace launchcheck {

// The parts of this process's address space that it can read, as they were when this was made. The driver's own
// reservations for the GPU are not among them.
class HostMemory {
public:
    HostMemory();
    bool holds(std::uint64_t address) const;

private:
    std::map<std::uint64_t, std::uint64_t> begins_by_end_;
};

}  // namespace launchcheck
