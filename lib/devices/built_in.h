#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/device.h"

namespace launchcheck {

struct Product {
    std::string_view id;
    std::string_view name;
    ComputeCapability capability;
    std::uint32_t multiprocessors;
};

// The limits that every GPU of an architecture has. Its number of multiprocessors is unknown.
std::optional<Device> built_in_device(ComputeCapability capability);

std::vector<ComputeCapability> built_in_capabilities();
std::span<const Product> built_in_products();

}  // namespace launchcheck
