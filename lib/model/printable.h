#pragma once

#include <string>
#include <string_view>

namespace launchcheck {

// With control characters and bytes that are not UTF-8 written as \xNN, so that no name can steer a terminal.
std::string printable(std::string_view text);

}  // namespace launchcheck
