#pragma once

#include <filesystem>

#include "driver/driver.h"
#include "errors/start.h"

namespace launchcheck {

// `driver` is null if there is none. `root` holds /dev, /proc and /sys.
StartFacts gather_start_facts(const Driver* driver, CudaError error, const std::filesystem::path& root = "/");

}  // namespace launchcheck
