#pragma once

#include <string_view>
#include <vector>

#include "model/device_sheet.h"

namespace launchcheck {

// What `device` and `probe` write with --format json. Throws InputError.
std::vector<DeviceSheet> read_profile(std::string_view text);

}  // namespace launchcheck
