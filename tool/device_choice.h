#pragma once

#include <string>

#include "model/device.h"

namespace launchcheck {

// The device that a DEVICE on the command line stands for. Throws InputError.
Device chosen_device(const std::string& typed);

}  // namespace launchcheck
