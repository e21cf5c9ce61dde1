#pragma once

// What a DEVICE on the command line stands for. These throw InputError.

#include <string>
#include <vector>

#include "model/device_sheet.h"

namespace launchcheck {

// More than one only for a file of several GPUs, unless FILE:N picks one.
std::vector<DeviceSheet> chosen_sheets(const std::string& typed);

// For a command that judges launches on one GPU.
Device chosen_device(const std::string& typed);

// Every GPU that this machine's driver shows.
std::vector<DeviceSheet> live_sheets();

bool is_index(const std::string& typed);

}  // namespace launchcheck
