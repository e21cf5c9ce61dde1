#pragma once

#include <string>

#include "dryrun/rules/witnesses.h"

namespace launchcheck {

// What to do about an access outside a buffer, given the check that the kernel has.
std::string overrun_fix(const Witness& witness, const Witnessed& seen);

}  // namespace launchcheck
