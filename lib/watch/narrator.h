#pragma once

#include <mutex>
#include <set>
#include <string>

#include "watch/step.h"

namespace launchcheck {

// --verbose: tells of the driver, the runtimes, the images and the kernels as they turn up.
class Narrator : public Step {
public:
    explicit Narrator(const Step& step) : Step{step} {}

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
