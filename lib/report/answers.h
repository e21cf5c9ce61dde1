// The text of the commands that answer with no report: `explain`, `inspect`, `device` and `probe`.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/answers.h"
#include "model/device.h"

namespace launchcheck {

std::string explained_text(const Explained& explained, bool colour);

// Unless it lists all, a file with very many kernels gets a summary.
std::string inspection_text(const Inspection& inspection, bool lists_all, bool colour);

// A kernel with up to so many registers a thread can have a block of so many threads.
struct RegisterStep {
    std::uint32_t registers = 0;
    std::uint32_t threads = 0;
};

// One screen on a GPU.
std::string device_text(const DeviceSheet& sheet, const std::vector<RegisterStep>& steps, bool colour);

// What differs between GPUs, side by side.
std::string comparison_text(const std::vector<DeviceSheet>& sheets, bool colour);

// What the probes found, beside what was claimed.
std::string probes_text(const DeviceSheet& sheet, bool colour);

}  // namespace launchcheck
