#pragma once

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "model/text.h"

namespace launchcheck {

// What the process was started with, since a program may change it before its first call to CUDA.

// For the start of the process, while it has one thread.
void remember_start() noexcept;

// The value that one of launchcheck's own variables had then. It is empty for any other variable.
std::string_view value_at_start(std::string_view variable);

// Nothing, if the start was not remembered.
std::optional<std::time_t> time_of_start();

// False while descriptor 2 is another file than it was. A program that closes stderr gets that number for the next
// file, pipe or socket that it opens.
bool has_stderr();

// Empty if it is not set. One of launchcheck's own that the program has removed keeps its first value.
inline std::string value_of(const char* variable) {
    const char* value = std::getenv(variable);
    return std::string{value ? value : value_at_start(variable)};
}

// It can be part of a file's name.
inline std::string host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    return replaced(name.data(), "/", "_");
}

}  // namespace launchcheck
