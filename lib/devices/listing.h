#pragma once

#include <string_view>
#include <vector>

#include "model/device_sheet.h"

namespace launchcheck {

// The output of deviceQuery, deviceQueryDrv, pgaccelinfo, nvaccelinfo or a home-made program, as people paste it.
// Throws InputError.
std::vector<DeviceSheet> read_listing(std::string_view text);

}  // namespace launchcheck
