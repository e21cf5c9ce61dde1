#pragma once

#include "model/facts.h"
#include "model/kernel_stats.h"

namespace launchcheck {

// The statistics of one launch that ran, with a count of 0.
KernelStats launch_stats(const LaunchFacts& facts);

}  // namespace launchcheck
