#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/arguments.h"

namespace launchcheck {

inline constexpr std::uint64_t largest_npy_file = 256 << 20;

struct NpyArray {
    GivenArray array;  // With its type and its dimensions.
    std::string bytes;
};

// What numpy.save writes for an array of numbers. Throws InputError.
NpyArray read_npy(std::string_view file);

}  // namespace launchcheck
