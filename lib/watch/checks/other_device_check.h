#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "check/other_device.h"
#include "watch/step.h"

namespace launchcheck {

// For --also-on: holds each launch that ran against GPUs that this machine does not have.
class OtherDeviceCheck : public Step {
public:
    explicit OtherDeviceCheck(const Step& step) : Step{step} {}

    void on(const event::KernelAccepted& accepted);

private:
    using Kernels = std::vector<std::pair<const Device*, KernelElsewhere>>;
    struct Ported {
        Kernels kernels;
        std::mutex mutex;
        std::map<std::pair<Launch, const Trace*>, std::vector<Finding>> judged;  // With their sites.
    };

    Kernels port(const KnownKernel& known, const LoadedKernel& kernel);
    void report_missing_code(const std::string& library, const Holdings& holdings, const Device& device);
    std::vector<Finding> judge_launch(const Ported& ported, const Launch& launch, const Trace* trace) const;

    std::mutex mutex_;
    std::set<std::pair<std::string, const Device*>> without_code_;
};

}  // namespace launchcheck
