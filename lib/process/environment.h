// This process's variables, its time of start and its stderr. They are remembered at the start, since a program may
// change them before its first call to CUDA.

#pragma once

#include <unistd.h>

#include <ctime>
#include <optional>
#include <string>

namespace launchcheck {

// For the start of the process, while it has one thread.
void remember_start() noexcept;

// Nothing, if the start was not remembered.
std::optional<std::time_t> time_of_start();

// False while descriptor 2 is another file than it was. A program that closes stderr gets that number for the next
// file, pipe or socket that it opens.
bool has_stderr();

// Empty if it is not set. One of launchcheck's own that the program has removed keeps its first value.
std::string value_of(const char* variable);

// The name has no slash, so it can be part of a file's name.
std::string host_name();

}  // namespace launchcheck
