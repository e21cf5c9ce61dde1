#pragma once

#include "model/device.h"
#include "model/envelope.h"
#include "model/kernel.h"

namespace launchcheck {

// A property test holds this to the rules.
Envelope envelope_of(const Kernel& kernel, const Device& device);

}  // namespace launchcheck
