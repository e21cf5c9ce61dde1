#pragma once

#include <cstdint>
#include <optional>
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

    // Of the eight bytes at an offset. Nothing if they are not held.
    std::optional<std::uint64_t> word_at(std::uint64_t offset) const;

    // What lies between two arguments depends on how they were passed, and does not count.
    bool has_same_values(const std::string& other_bytes) const;

    // "0x7f3a10000000, 1000, {24 bytes}". A number's type is not known, so a float shows as its bits.
    std::string listing() const;
};

// "argument 2", or "the field at byte 8 of argument 2".
std::string to_text(const Arguments::Word& word);

}  // namespace launchcheck
