#pragma once

#include "binary/bytes.h"
#include "model/device.h"
#include "model/kernel.h"

namespace launchcheck {

// For sm_70 and later. It takes any access to shared memory for one to dynamic shared memory.
CodeTraits scan_instructions(Bytes code, ComputeCapability capability);

}  // namespace launchcheck
