#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/device.h"
#include "model/device_sheet.h"

namespace launchcheck {

// The limits that every GPU of an architecture has. Its number of multiprocessors is unknown.
std::optional<Device> built_in_device(ComputeCapability capability);

std::vector<ComputeCapability> built_in_capabilities();

// Adds the limits that a sheet lacks and every GPU of its architecture has, marked as such. It adds nothing for an
// architecture that is not in the table.
void fill_from_architecture(DeviceSheet& sheet);

// The GPUs in a saved profile or a pasted listing, as it states them. Throws InputError.
std::vector<DeviceSheet> read_sheets(std::string_view text);

}  // namespace launchcheck
