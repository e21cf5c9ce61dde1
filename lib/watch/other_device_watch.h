#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "check/other_device.h"
#include "state/per_kernel.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// For --also-on: holds each launch that ran against GPUs that this machine does not have.
class OtherDeviceWatch {
public:
    OtherDeviceWatch(const std::vector<Device>& devices, Reporter& reporter) : devices_{devices}, reporter_{reporter} {}

    void accepted(const LaunchCall& call, const KnownKernel& known, const std::shared_ptr<KernelState>& state);

private:
    struct Ported {
        std::vector<std::pair<const Device*, KernelElsewhere>> kernels;
        std::mutex mutex;
        std::map<std::pair<Launch, const Trace*>, std::vector<Finding>> judged;  // With their sites.
    };

    std::shared_ptr<Ported> port(const KnownKernel& known, const KernelState& state);
    void report_missing_code(const std::string& library, const Holdings& holdings, const Device& device,
                             const Trace& trace);
    std::vector<Finding> judge_launch(const Ported& ported, const Launch& launch, const Trace& trace);

    const std::vector<Device>& devices_;
    Reporter& reporter_;
    PerKernel<Ported> ported_;
    std::mutex mutex_;
    std::set<std::pair<std::string, const Device*>> without_code_;
};

}  // namespace launchcheck
