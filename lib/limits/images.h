#pragma once

#include "errors/errors.h"
#include "model/finding.h"
#include "model/target.h"

namespace launchcheck {

// Code that a driver does not load for a GPU.
struct LoadFacts {
    std::string library;  // Its file. Empty for an image that was made in memory.
    Holdings holdings;    // Empty if the image is not at hand.
    ComputeCapability capability;
    std::string device;
    std::optional<PtxVersion> newest_ptx;  // The driver's.
    std::string jit_log;
};

bool is_image_error(CudaError error);

// Why the code does not load. `error` is what the driver returned, where one was asked.
Finding image_finding(const LoadFacts& facts, std::optional<CudaError> error);

}  // namespace launchcheck
