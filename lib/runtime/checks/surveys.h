// What the options that only look on report: --stats, --also-on and --verbose.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "limits/supported_devices.h"
#include "runtime/check.h"

namespace launchcheck {

// For --stats: counts each kernel's launches, and tells the journal of each new shape.
struct StatsCheck : Check {
    void on(const event::KernelAccepted& accepted) const;
};

// For --also-on: holds each launch that ran against GPUs that this machine does not have.
class OtherDeviceCheck : public Check {
public:
    explicit OtherDeviceCheck(const Check& check) : Check{check} {}

    void on(const event::KernelAccepted& accepted);

private:
    using Kernels = std::vector<std::pair<const Device*, KernelElsewhere>>;

    Kernels port(const KnownKernel& known, const LoadedKernel& kernel);
    void report_missing_code(const std::string& library, const Holdings& holdings, const Device& device);
    std::vector<Finding> judge_launch(const Kernels& ported, const Launch& launch, const Trace* trace) const;

    std::mutex mutex_;  // Guards the next.
    std::set<std::pair<std::string, const Device*>> without_code_;
};

// --verbose: tells of the driver, the runtimes, the images and the kernels as they turn up.
class VerboseLogger : public Check {
public:
    explicit VerboseLogger(const Check& check) : Check{check} {}

    void on(const event::DriverStarted& started);
    void on(const event::StartFailed& failed);
    void on(const event::ImageLoaded& loaded) const;
    void on(const event::KernelAccepted& accepted) const;

private:
    void tell_of_libraries();

    std::mutex mutex_;  // Guards the next.
    std::set<std::string> told_;
};

}  // namespace launchcheck
