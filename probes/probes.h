#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.h"

namespace launchcheck {

// The largest value from `least` to `most` that `works`, given that all below it work and none above. Nothing, if not
// even `least` does. A right `guess` takes two calls, and a wrong one a number that grows with the logarithm of its
// error. No value is tried twice, and the one above the result has been tried unless that is over `most`.
std::optional<std::uint32_t> find_largest(std::uint32_t least, std::uint32_t most, std::uint32_t guess,
                                          const std::function<bool(std::uint32_t)>& works);

// The probes that `only` picks, each by its name or by the part of it before a dash. All, if it is empty. Throws an
// InputError for a word that picks none.
std::vector<std::string> picked_probes(const std::vector<std::string>& only);

// Finds the real limits of the GPU that `claims` describes, and returns its sheet with the results. Where one is exact,
// it replaces the claim. `starting` is told of each probe. Throws an InputError if no kernel runs at all.
DeviceSheet probe_device(const DeviceSheet& claims, const std::vector<std::string>& names,
                         const std::function<void(std::string_view)>& starting);

}  // namespace launchcheck
