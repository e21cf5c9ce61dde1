// Writing text out. This also runs inside other people's programs, so it keeps no file open and raises no signal.

#pragma once

#include <string>
#include <string_view>

namespace launchcheck {

// False, with errno set, if not all was written.
bool write_all(int file, std::string_view content);

// These throw an InputError that names the file.
void replace_file(const std::string& path, std::string_view content);
void append_to_file(const std::string& path, std::string_view content);

// "launchcheck: message", as one line on stderr.
void complain(std::string_view message);

}  // namespace launchcheck
