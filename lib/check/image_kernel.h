#pragma once

// A kernel's facts, from the image that holds it.

#include <optional>
#include <string>
#include <string_view>

#include "binary/bytes.h"
#include "model/device.h"
#include "model/kernel.h"

namespace launchcheck {

// The kernel that a person means by `name`: its symbol, its signature, or its name with or without namespaces and
// template arguments. An empty name will do for an image with one kernel. Throws InputError unless exactly one fits.
Kernel named_kernel(Bytes image, std::string_view name, ComputeCapability device);

// Fills the gaps in the driver's facts on a kernel from the same kernel as its image declares it.
void add_declarations(Kernel& kernel, const Kernel& declared);

// The driver's maximum threads per block merges registers and launch bounds. What registers do not explain is bounds.
std::optional<std::uint32_t> implied_launch_bounds(const Kernel& kernel, const Device& device,
                                                   std::uint32_t max_threads);

}  // namespace launchcheck
