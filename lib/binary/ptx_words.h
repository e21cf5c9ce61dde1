// PTX's types and numbers.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace launchcheck::ptx {

struct Type {
    std::uint8_t bits = 0;  // 1 for a predicate.
    bool is_signed = false;
};

// "u32" and its like. It has no bits if the word is no type.
Type type_named(std::string_view name);

std::optional<std::uint64_t> number_in(std::string_view token);

}  // namespace launchcheck::ptx
