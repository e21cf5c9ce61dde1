// Finds launches that are legal but wrong, from the kernel's code.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/bytes.h"
#include "dryrun/thread.h"
#include "model/facts.h"
#include "model/finding.h"

namespace launchcheck {

// What can be known of the code that runs on a GPU.
struct KernelCode {
    std::optional<ptx::Program> program;
    std::optional<AxisUse> axis_use;
};

inline constexpr std::uint64_t largest_code_read = std::uint64_t{64} << 20;

// Code that is damaged, unpacks to over `largest` bytes, or is newer than we know gives nothing.
KernelCode kernel_code(Bytes image, const std::string& symbol, ComputeCapability device,
                       std::uint64_t largest = largest_code_read);

struct GivenArguments {
    std::string bytes;
    std::vector<bool> unknown;  // By parameter.
    FindAllocation find_allocation;
};

struct SilentFinding {
    Finding finding;
    std::optional<Extent> left_undone;  // For grid-too-small, the buffer that a next launch may go on in.
};

// For a launch that the driver accepts.
std::vector<SilentFinding> silent_findings(const LaunchFacts& facts, const KernelCode& code,
                                           const GivenArguments& arguments);

// Makes each fix whose launch would overrun a buffer say that a bounds check must come first.
void check_fixes(std::vector<Finding>& findings, const LaunchFacts& facts, const KernelCode& code,
                 const GivenArguments& arguments);

}  // namespace launchcheck
