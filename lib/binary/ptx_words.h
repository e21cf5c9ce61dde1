// PTX's types and numbers.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace launchcheck::ptx {

struct Type {
    std::uint8_t bits = 0;  // 1 for a predicate.
    bool is_signed = false;
    bool is_float = false;
    bool is_narrow_float = false;  // Of fewer than 32 bits, alone or in a pair.
};

// "u32" and its like. It has no bits if the word is no type.
Type type_named(std::string_view name);

// A floating-point number that is written as its bits gives those.
std::optional<std::uint64_t> number_in(std::string_view token);

}  // namespace launchcheck::ptx
