// Finds a library of NVIDIA's that the program may not have loaded: in a toolkit, or in a Python environment.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "process/modules.h"

namespace launchcheck {

// The library whose name begins with `stem`, if the process has loaded it. Or else, loaded by this call, the one at
// `path`, which is a file or a folder. With no path, it is the first of `names` in the usual places.
std::optional<LoadedModule> load_nvidia_library(std::string_view stem, const std::vector<std::string>& names,
                                                const std::string& path);

}  // namespace launchcheck
