#pragma once

// Notes that several rules use to show how a number came about.

#include <cstdint>
#include <string>
#include <vector>

#include "model/dim3.h"
#include "model/text.h"

namespace launchcheck {

// "33 x 32 x 1 = 1056".
inline std::string product_of(Dim3 size) {
    const auto factors = text("{} x {} x {}", size.x, size.y, size.z);
    return size.volume() == uncountable ? factors + " needs more than 64 bits"
                                        : text("{} = {}", factors, size.volume());
}

// A value just below 2^32 is far more likely to be a negative int than to be meant.
inline void note_if_negative(std::vector<std::string>& notes, std::uint64_t value) {
    constexpr std::uint64_t wrap = std::uint64_t{1} << 32;
    constexpr std::uint64_t near = std::uint64_t{1} << 28;
    if (value >= wrap || value < wrap - near) return;
    notes.push_back(text("{} is what -{} becomes as an unsigned 32-bit number.", value, wrap - value));
}

}  // namespace launchcheck
