#pragma once

#include <string_view>
#include <vector>

#include "model/device.h"

namespace launchcheck {

// The GPUs in a saved profile or a listing, as the text states them. A listing is the output of deviceQuery,
// deviceQueryDrv, pgaccelinfo, nvaccelinfo or a home-made program, as people paste it. Throws InputError.
std::vector<DeviceSheet> read_sheets(std::string_view text);

}  // namespace launchcheck
