#pragma once

#include <string>
#include <string_view>

namespace launchcheck {

// With control characters and bytes that are not UTF-8 written as \xNN, so that no name can steer a terminal.
std::string printable(std::string_view text);

// These count a character of UTF-8 as one, and so each byte that is none.
std::size_t count_characters(std::string_view text);
std::string_view first_characters(std::string_view text, std::size_t count);

}  // namespace launchcheck
