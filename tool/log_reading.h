#pragma once

#include <istream>
#include <optional>

#include "logs/mentions.h"
#include "model/device.h"
#include "model/explained.h"

namespace launchcheck {

// Each error in a log once, and the findings on the launches that it spells out. With no device, a launch is held only
// to limits that no current GPU exceeds.
Explained read_log(std::istream& log, const std::optional<Device>& device);

}  // namespace launchcheck
