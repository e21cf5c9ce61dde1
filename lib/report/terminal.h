#pragma once

#include <string>
#include <string_view>

namespace launchcheck {

// True for a terminal, unless NO_COLOR is set or TERM is "dumb".
bool wants_colour(int file);

// With control characters and bytes that are not UTF-8 written as \xNN, so that no name can steer a terminal.
std::string printable(std::string_view text);

// Breaks `text` at spaces to fit a screen. It begins in column `indent`, and so does each later line.
std::string wrapped(std::string_view text, std::size_t indent);

}  // namespace launchcheck
