#pragma once

#include <vector>

#include "model/core_dump.h"
#include "model/finding.h"

namespace launchcheck {

// kernel-fault, or else kernel-hang for each kernel that was running.
std::vector<Finding> dump_findings(const CoreDump& dump);

}  // namespace launchcheck
