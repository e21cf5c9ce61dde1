// What an image holds, as far as it decides where that runs.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "model/device.h"
#include "model/target.h"

namespace launchcheck {

struct HeldCode {
    std::uint32_t modules = 0;
    std::optional<PtxVersion> ptx_version;  // The newest.
};

using Holdings = std::map<Target, HeldCode>;

// Code that a driver does not load for a GPU.
struct LoadFacts {
    std::string library;  // Its file. Empty for an image that was made in memory.
    Holdings holdings;    // Empty if the image is not at hand.
    ComputeCapability capability;
    std::string device;
    std::optional<PtxVersion> newest_ptx;  // The driver's.
    std::string jit_log;
};

}  // namespace launchcheck
