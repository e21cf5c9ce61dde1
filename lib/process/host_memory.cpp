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
            mappings_.insert({begin, end - begin, device.data(), inode});
    }
}

bool HostMemory::are_of_different_files(std::uint64_t first, std::uint64_t second) const {
    const auto* a = mappings_.holder_of(first);
    const auto* b = mappings_.holder_of(second);
    return a && b && a->inode != 0 && b->inode != 0 && (a->inode != b->inode || a->device != b->device);
}

}  // namespace launchcheck
