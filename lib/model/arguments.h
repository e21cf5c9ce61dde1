#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/kernel.h"

namespace launchcheck {

// A launch's arguments, laid out as the kernel sees them. `bytes` may hold only their beginning.
struct Arguments {
    std::vector<Parameter> layout;
    std::string bytes;

    // Eight aligned bytes, which may be a pointer.
    struct Word {
        std::uint32_t index = 0;   // Of its parameter, from 0.
        std::uint32_t offset = 0;  // Within that.
        std::uint32_t parameter_size = 0;
        std::uint64_t value = 0;

        bool is_in_large_struct() const { return parameter_size > 64; }
        bool is_whole() const { return parameter_size == sizeof value; }
    };

    std::vector<Word> words() const;

    // "0x7f3a10000000, 1000, {24 bytes}". A number's type is not known, so a float shows as its bits.
    std::string listing() const;
};

// "argument 2", or "byte 8 of argument 2".
std::string to_text(const Arguments::Word& word);

}  // namespace launchcheck
