#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "errors/errors.h"
#include "model/call_facts.h"
#include "model/device.h"
#include "model/finding.h"

namespace launchcheck {

struct TensorMapFlaw {
    std::string what;  // With the argument, its number and the limit.
    std::string fix;
};

// Empty if the driver takes the call on this GPU.
std::vector<TensorMapFlaw> flaws_of(const TensorMapCall& call, const Device& device);

// For a call that the driver has refused. `device` may be null.
Finding refused_tensor_map(std::string_view name, const TensorMapCall& call, const Device* device, CudaError error);

}  // namespace launchcheck
