#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/device.h"
#include "model/finding.h"
#include "model/kernel.h"
#include "model/target.h"

namespace launchcheck {

// What an image holds, as far as it decides where that runs.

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

// What `launchcheck inspect` answers.

enum class Runs : std::uint8_t { natively, by_jit, not_at_all, unknown };

struct DeviceVerdict {
    std::string device;
    Runs runs = Runs::not_at_all;
    std::uint32_t modules = 0;           // Those with kernels.
    std::uint32_t modules_left_out = 0;  // Those of them that have no code for it.
};

struct ListedKernel {
    Kernel kernel;
    Target target;
    std::optional<std::uint32_t> largest_block;  // In threads.
};

struct InspectedFile {
    std::string path;
    Holdings holdings;
    std::vector<DeviceVerdict> verdicts;
    std::optional<std::vector<ListedKernel>> kernels;  // Absent if they were not asked for.
};

struct Inspection {
    std::vector<InspectedFile> files;
    std::vector<Finding> findings;
    std::vector<std::string> blind_spots;
    std::vector<std::string> unmet;  // As in a report.
};

}  // namespace launchcheck
