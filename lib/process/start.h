// What the process was started with, since a program may change it before its first call to CUDA.

#pragma once

#include <ctime>
#include <optional>
#include <string_view>

namespace launchcheck {

// For the start of the process, while it has one thread.
void remember_start() noexcept;

// The value that one of launchcheck's own variables had then. It is empty for any other variable.
std::string_view value_at_start(std::string_view variable);

// Nothing, if the start was not remembered.
std::optional<std::time_t> time_of_start();

// False while descriptor 2 is another file than it was. A program that closes stderr gets that number for the next
// file, pipe or socket that it opens.
bool has_stderr();

}  // namespace launchcheck
