// The built-in tables of architectures and of products.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/device.h"

namespace launchcheck {

// The limits that every GPU of an architecture has. Its number of multiprocessors is unknown.
std::optional<Device> built_in_device(ComputeCapability capability);

std::vector<ComputeCapability> built_in_capabilities();

// Adds the limits that a sheet lacks and every GPU of its architecture has, marked as such. It adds nothing for an
// architecture that is not in the table.
void fill_from_architecture(DeviceSheet& sheet);

struct Product {
    std::string_view id;  // May be empty.
    std::string_view name;
    ComputeCapability capability;
    std::optional<std::uint32_t> multiprocessors;
    std::string_view other_names;  // With `|` between. Most are what a driver prints.
};

std::span<const Product> built_in_products();

// By its id or any of its names, in any case and with or without its brand. The result may point into `name`.
std::optional<Product> product_named(std::string_view name);

}  // namespace launchcheck
