// What `launchcheck inspect` answers.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/image_facts.h"
#include "model/kernel.h"

namespace launchcheck {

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
