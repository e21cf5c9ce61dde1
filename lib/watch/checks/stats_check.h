#pragma once

#include "watch/step.h"

namespace launchcheck {

// For --stats: counts each kernel's launches, and tells the journal of each new shape.
struct StatsCheck : Step {
    void on(const event::KernelAccepted& accepted) const;
};

}  // namespace launchcheck
