#pragma once

#include <optional>
#include <string>

#include "process/modules.h"

namespace launchcheck {

// The CUPTI that the process has loaded. Or else, loaded by this call, the one at `path`, which is a file or a folder,
// or with no path the first in the usual places that is not newer than the driver.
std::optional<LoadedModule> load_cupti(const std::string& path, int driver_major_version);

}  // namespace launchcheck
