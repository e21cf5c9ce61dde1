#pragma once

#include <string_view>
#include <vector>

#include "model/device_sheet.h"

namespace launchcheck {

// Adds the limits that a sheet lacks and every GPU of its architecture has, marked as such. It adds nothing for an
// architecture that is not in the table.
void fill_from_architecture(DeviceSheet& sheet);

// The GPUs in a saved profile or a pasted listing, as it states them. Throws InputError.
std::vector<DeviceSheet> read_sheets(std::string_view text);

}  // namespace launchcheck
