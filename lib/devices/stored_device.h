// GPUs that are known without a driver: by name, or from a profile or a listing. Bad input is thrown as an InputError.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"

namespace launchcheck {

// An architecture (sm_86, sm_90a, compute_80, 8.6) or a product (h100-sxm), in any letter case.
Device named_device(std::string_view name);

// More than one only for a file of several GPUs, unless FILE:N picks one.
std::vector<DeviceSheet> stored_sheets(const std::string& typed);

// For judging launches on one GPU.
Device stored_device(const std::string& typed);

// From a list with commas between.
std::vector<Device> stored_devices(std::string_view list);

// Whether it is the number of a GPU of this machine.
bool is_index(std::string_view typed);

}  // namespace launchcheck
