#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "binary/bytes.h"
#include "binary/target.h"

namespace launchcheck {

// A cubin or a PTX module, as it is stored.
struct Code {
    enum class Packing : std::uint8_t { plain, lz4, zstd };

    Target target;
    Bytes stored;
    Packing packing = Packing::plain;
    std::uint64_t unpacked_size = 0;
};

// One compilation unit, built for one or more targets. The driver picks one of them.
using Module = std::vector<Code>;

struct FatbinHeader {
    static constexpr std::uint32_t expected_magic = 0xba55ed50;

    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t header_size;
    std::uint64_t payload_size;
};

bool starts_fatbin(Bytes bytes);

// The fatbins that stand one after another in `bytes`, as they do in a program's .nv_fatbin section.
std::vector<Module> fatbin_modules(Bytes bytes);

// The code's own bytes, which lie in `buffer` if they had to be unpacked.
Bytes unpacked(const Code& code, std::string& buffer);

}  // namespace launchcheck
