#pragma once

#include "rules/rule.h"

namespace launchcheck {

// Mends `rule`, which the launch breaks, and then whatever else is broken. The fix holds a launch only if that passes
// every rule; otherwise it is advice alone.
Fix checked_fix(const Rule& rule, const LaunchFacts& facts);

}  // namespace launchcheck
