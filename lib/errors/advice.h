// What to do about an error code, and why CUDA did not start.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "errors/errors.h"
#include "model/answers.h"

namespace launchcheck {

// What a code means. For one that a launch can give, also its likely causes and the next command to run.
ExplainedError explained(const ErrorCode& error);

struct StartFacts {
    std::string library;  // The path of libcuda. Empty if none could be loaded.
    CudaError error;
    std::optional<int> driver_version;  // Of CUDA, as in 13000.
    std::optional<int> runtime_version;
    std::string library_release;                 // As in 580.95.05. Empty if unknown.
    std::string module_release;                  // Empty if the kernel module is not loaded.
    std::optional<std::string> visible_devices;  // CUDA_VISIBLE_DEVICES
    std::size_t gpus = 0;                        // How many this machine shows in any way.
    std::vector<std::string> missing_files;      // Device files that are missing, or closed to this user.
};

struct StartDiagnosis {
    std::string cause;
    std::string fix;
    bool is_as_meant = false;  // There is no GPU, or the user wants none.
};

StartDiagnosis diagnose_start(const StartFacts& facts);

}  // namespace launchcheck
