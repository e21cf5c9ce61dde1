#include "process/host_memory.h"

#include <array>
#include <cinttypes>
#include <cstdio>
#include <fstream>

namespace launchcheck {

HostMemory::HostMemory() {
    std::ifstream maps{"/proc/self/maps"};
    for (std::string line; std::getline(maps, line);) {
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        char readable = 0;
        std::array<char, 16> device{};
        std::uint64_t inode = 0;
        const bool parsed = std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %c%*s %*s %15s %" SCNu64, &begin, &end,
                                        &readable, device.data(), &inode) == 5;
        if (parsed && readable == 'r' && line.find("/dev/nvidia") == std::string::npos)
            by_end_[end] = {begin, device.data(), inode};
    }
}

const HostMemory::Mapping* HostMemory::mapping_at(std::uint64_t address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.begin <= address ? &found->second : nullptr;
}

bool HostMemory::are_of_different_files(std::uint64_t first, std::uint64_t second) const {
    const auto* a = mapping_at(first);
    const auto* b = mapping_at(second);
    return a && b && a->inode != 0 && b->inode != 0 && (a->inode != b->inode || a->device != b->device);
}

}  // namespace launchcheck
