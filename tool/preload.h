#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace launchcheck {

// Sets this process's environment so that the programs that it starts load our library. It may leave a link in
// `own_folder`.
void preload_library(const std::filesystem::path& own_folder);

// Why the loader will not preload anything into a program, if it will not. The name is looked up in PATH.
std::optional<std::string> preload_obstacle(const std::string& program);

}  // namespace launchcheck
