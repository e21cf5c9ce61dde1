#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "check/gaps.h"
#include "watch/step.h"

namespace launchcheck {

// Accounts for the own kernels whose launches never come to a dry run.
class CoverageCheck : public Step {
public:
    explicit CoverageCheck(const Step& step) : Step{step} {}

    void on(const event::KernelAccepted& accepted);
    void on(const event::LaunchRefused& refused);

private:
    // `device` is null where the kernel's code cannot be read for one.
    void account_for(const std::string& symbol, const void* handle, const Device* device, Gap gap);
    bool is_first(const std::string& symbol, Gap gap);

    std::mutex mutex_;
    std::set<std::pair<std::string, Gap>> told_;
};

}  // namespace launchcheck
