// A wheel is a zip archive. These throw InputError.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "binary/bytes.h"

namespace launchcheck {

struct WheelMember {
    std::string name;
    Bytes stored;
    std::uint16_t method = 0;  // 0 if it is stored as it is, and 8 if it is deflated.
    std::uint64_t size = 0;
    std::uint32_t checksum = 0;

    bool is_readable() const { return method == 0 || method == 8; }
};

bool starts_wheel(Bytes bytes);
std::vector<WheelMember> wheel_members(Bytes wheel);

// Up to 64 of its first bytes.
std::string start_of(const WheelMember& member);

void unpack_to(int file, const WheelMember& member);

}  // namespace launchcheck
