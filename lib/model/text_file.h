#pragma once

#include <cstdint>
#include <string>

namespace launchcheck {

// All of a file or a pipe; "-" is stdin. Throws InputError with the system's reason, or if it is over `largest` bytes.
std::string read_whole_file(const std::string& path, std::uint64_t largest);

}  // namespace launchcheck
