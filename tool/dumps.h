#pragma once

#include <string>
#include <vector>

#include "model/finding.h"

namespace launchcheck {

// The faults in a folder's core dumps, from processes that `origin` started. Each dump is copied to the working
// directory, for a debugger.
std::vector<Finding> collect_dumps(const std::string& folder, const Origin& origin);

}  // namespace launchcheck
