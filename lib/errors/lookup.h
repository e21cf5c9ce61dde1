#pragma once

// From what people type to error codes.

#include <optional>
#include <string_view>
#include <vector>

#include "errors/codes.h"

namespace launchcheck {

// Decimal, or hexadecimal after 0x, and nothing else.
std::optional<int> parse_error_number(std::string_view typed);

// What a number means today, and then what it meant to the runtime up to CUDA 10.0 if that was something else.
std::vector<const ErrorCode*> errors_numbered(int number);

// A driver's or runtime's name in any letter case, with or without its prefix and underscores.
const ErrorCode* error_named(std::string_view name);

// The candidate that is the fewest slips of the keyboard away, unless even that is a different word.
std::optional<std::string_view> nearest_name(std::string_view typed, const std::vector<std::string_view>& candidates);

}  // namespace launchcheck
