#pragma once

#include "driver/driver.h"
#include "model/device_sheet.h"

namespace launchcheck {

// Loads and starts the driver, which creates no context. Throws an InputError that says whether it is the driver or a
// GPU that is missing.
Driver start_driver();

// What the driver states of a GPU that CUDA_VISIBLE_DEVICES lets it see. Throws InputError.
DeviceSheet live_sheet(const Driver& driver, int index);

}  // namespace launchcheck
