// What a DEVICE on the command line stands for. These throw InputError.

#pragma once

#include <string>
#include <vector>

#include "model/device.h"

namespace launchcheck {

// More than one only for a file of several GPUs, unless FILE:N picks one.
std::vector<DeviceSheet> chosen_sheets(const std::string& typed);

// For a command that judges launches on one GPU.
Device chosen_device(const std::string& typed);

// Every GPU that this machine's driver shows.
std::vector<DeviceSheet> live_sheets();

}  // namespace launchcheck
