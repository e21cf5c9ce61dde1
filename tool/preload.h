#pragma once

#include <optional>
#include <string>

#include "temporary_folder.h"

namespace launchcheck {

// Sets this process's environment so that the programs that it starts load our library, for as long as this lives.
class Preload {
public:
    Preload();

private:
    std::optional<TemporaryFolder> for_link_;
};

// The name is looked up in PATH.
bool is_program(const std::string& name);

// Why the loader will not preload anything into a program, if it will not. The name is looked up in PATH.
std::optional<std::string> preload_obstacle(const std::string& program);

}  // namespace launchcheck
