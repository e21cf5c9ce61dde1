#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace launchcheck {

struct ErrorCode {
    int code;
    std::string_view driver_name;  // Either name is empty where only the other library has the code.
    std::string_view runtime_name;
    std::string_view cuda_text;  // What CUDA prints for it. It is empty where we have not seen that.
    std::string_view meaning;
    std::optional<int> old_code;  // The runtime's number for it up to CUDA 10.0, where that was another.
    bool fatal = false;

    std::string_view name() const { return driver_name.empty() ? runtime_name : driver_name; }
};

// Every code of CUDA 13.5.
std::span<const ErrorCode> error_codes();

const ErrorCode* find_error(int code);

// From what people type to error codes.

// Decimal, or hexadecimal after 0x, and nothing else.
std::optional<int> parse_error_number(std::string_view typed);

// What a number means today, and then what it meant to the runtime up to CUDA 10.0 if that was something else.
std::vector<const ErrorCode*> errors_numbered(int number);

// A driver's or runtime's name in any letter case, with or without its prefix and underscores.
const ErrorCode* error_named(std::string_view name);

// The candidate that is the fewest slips of the keyboard away, unless even that is a different word.
std::optional<std::string_view> nearest_name(std::string_view typed, const std::vector<std::string_view>& candidates);

}  // namespace launchcheck
