#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "limits/other_device.h"
#include "runtime/check.h"

namespace launchcheck {

// The kernel of a launch or a node that --stats and --also-on take in, or null.
inline std::shared_ptr<KernelRecord> surveyed_kernel(const Check& check, const event::KernelAccepted& accepted) {
    auto record = accepted.record_in(check.state);
    if (!record) return nullptr;
    if (record->kernel.symbol.empty()) {
        check.journal.add_blind_spot("the driver would not name a kernel, so --stats and --also-on left it out");
        return nullptr;
    }
    // The driver takes some nodes that it refuses later, with their graph.
    const auto& launch = accepted.attempt.call.launch;
    const auto& known = *accepted.known;
    const bool runs =
        known.envelope.holds(launch) || refusing_stage({launch, known.kernel, *known.device}) == Stage::never;
    return runs ? record : nullptr;
}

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

    std::mutex mutex_;
    std::set<std::string> told_;
};

}  // namespace launchcheck
