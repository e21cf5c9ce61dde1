#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace launchcheck {

// Nothing, unless all of `digits` is one number that fits.
template <class Number>
std::optional<Number> whole_number(std::string_view digits, int base = 10) {
    Number value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    return error == std::errc{} && end == digits.end() ? std::optional{value} : std::nullopt;
}

}  // namespace launchcheck
