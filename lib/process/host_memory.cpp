#include "process/host_memory.h"

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace launchcheck {

HostMemory::HostMemory() {
    std::ifstream maps{"/proc/self/maps"};
    for (std::string line; std::getline(maps, line);) {
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        char readable = 0;
        const bool parsed = std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %c", &begin, &end, &readable) == 3;
        if (parsed && readable == 'r' && line.find("/dev/nvidia") == std::string::npos) begins_by_end_[end] = begin;
    }
}

bool HostMemory::holds(std::uint64_t address) const {
    const auto range = begins_by_end_.upper_bound(address);
    return range != begins_by_end_.end() && range->second <= address;
}

}  // namespace launchcheck
