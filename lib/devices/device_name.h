#pragma once

#include <optional>
#include <string_view>

#include "model/device.h"

namespace launchcheck {

// An architecture (sm_86, sm_90a, compute_80, 8.6) or a product (h100-sxm), in any letter case. Throws InputError.
Device named_device(std::string_view name);

}  // namespace launchcheck
