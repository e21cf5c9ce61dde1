#pragma once

#include <string>
#include <vector>

#include "model/report.h"

namespace launchcheck {

// Adds to the report the faults in a folder's core dumps, and returns those that are new. Each dump is copied to the
// working directory, for a debugger.
std::vector<Finding> collect_dumps(const std::string& folder, Report& report);

}  // namespace launchcheck
