// Which GPUs a file's code runs on. Only small pieces of it are unpacked.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "binary/image.h"
#include "model/inspection.h"

namespace launchcheck {

Holdings holdings_of(const std::vector<Module>& modules);

// nvcc links an empty module for its own default architecture into every program, which must not count.
std::vector<Module> modules_with_kernels(std::vector<Module> modules);

struct Coverage {
    DeviceVerdict verdict;
    std::vector<Module> left_out;
};

// The kernels of `left_out` that no other of `modules` has for the GPU, by their symbols.
std::set<std::string> kernels_only_in(const std::vector<Module>& left_out, const std::vector<Module>& modules,
                                      ComputeCapability device);

// `newest_ptx` is that of the GPU's driver, where it is known.
Coverage coverage_of(const std::vector<Module>& modules, ComputeCapability device,
                     std::optional<PtxVersion> newest_ptx);

}  // namespace launchcheck
