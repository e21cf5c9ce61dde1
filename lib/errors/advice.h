#pragma once

#include "errors/codes.h"
#include "model/explained.h"

namespace launchcheck {

// What a code means. For one that a launch can give, also its likely causes and the next command to run.
ExplainedError explained(const ErrorCode& error);

}  // namespace launchcheck
