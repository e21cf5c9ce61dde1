#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device_sheet.h"

namespace launchcheck {

// The probes that `only` picks, each by its name or by the part of it before a dash. All, if it is empty. Throws an
// InputError for a word that picks none.
std::vector<std::string> picked_probes(const std::vector<std::string>& only);

// Finds the real limits of the GPU that `claims` describes, and returns its sheet with the results. Where one is exact,
// it replaces the claim. `starting` is told of each probe. Throws an InputError if no kernel runs at all.
DeviceSheet probe_device(const DeviceSheet& claims, const std::vector<std::string>& names,
                         const std::function<void(std::string_view)>& starting);

}  // namespace launchcheck
