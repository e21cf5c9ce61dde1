// What an image says of GPUs on which it has not run: whether its code runs there, what its kernels would be, and which
// launches would be refused. Only small pieces of an image are unpacked.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bytes.h"
#include "binary/image.h"
#include "binary/image_code.h"
#include "limits/table.h"
#include "model/answers.h"
#include "model/device.h"
#include "model/finding.h"
#include "model/kernel.h"

namespace launchcheck {

Holdings holdings_of(const std::vector<Module>& modules);

// nvcc links an empty module for its own default architecture into every program, which must not count.
std::vector<Module> modules_with_kernels(std::vector<Module> modules);

struct ModulesOnDevice {
    DeviceSupport support;
    std::vector<Module> left_out;  // The modules with no code for the GPU.
};

// The kernels of `left_out` that no other of `modules` has for the GPU, by their symbols.
std::set<std::string> kernels_only_in(const std::vector<Module>& left_out, const std::vector<Module>& modules,
                                      ComputeCapability device);

// `newest_ptx` is that of the GPU's driver, where it is known.
ModulesOnDevice modules_on(const std::vector<Module>& modules, ComputeCapability device,
                           std::optional<PtxVersion> newest_ptx);

// The kernel that a person means by `name`: its symbol, its signature, or its name with or without namespaces and
// template arguments. An empty name will do for an image with one kernel. Throws InputError unless exactly one fits.
Kernel named_kernel(Bytes image, std::string_view name, ComputeCapability device);

// Fills the gaps in the driver's facts on a kernel from the same kernel as its image declares it.
void add_declarations(Kernel& kernel, const Kernel& declared);

// The driver's maximum threads per block merges registers and launch bounds. What registers do not explain is bounds.
std::optional<std::uint32_t> implied_launch_bounds(const Kernel& kernel, const Device& device,
                                                   std::uint32_t max_threads);

// A kernel as another GPU would have it.
struct KernelElsewhere {
    Kernel kernel;
    Envelope envelope;
    bool is_whole = false;               // Otherwise only shape and shared memory can be judged.
    std::optional<Holdings> only_holds;  // If it was built ahead of time, with no code that runs there.
};

// For a kernel that is compiled at run time, or whose image is not at hand.
KernelElsewhere kernel_elsewhere(const Kernel& live, const Device& other);

// Throws InputError on a damaged image.
KernelElsewhere kernel_elsewhere(const Kernel& live, ImageCode& image, const Device& other);

// Warnings for what `other` would refuse.
std::vector<Finding> findings_elsewhere(Launch launch, const KernelElsewhere& there, const Device& other);
Finding no_code_elsewhere(const std::string& library, const Holdings& holdings, const Device& other);

}  // namespace launchcheck
