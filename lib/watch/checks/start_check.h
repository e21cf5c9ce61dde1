#pragma once

#include <atomic>

#include "watch/step.h"

namespace launchcheck {

// Says why CUDA could not start, and explains the calls that then fail.
struct StartCheck : Step {
    void on(const event::StartFailed& failed);
    bool on(const event::Failure& failure);
    bool on(const event::LaunchRefused& refused);

    std::atomic<bool> has_failed = false;
};

}  // namespace launchcheck
