#pragma once

#include "errors/errors.h"
#include "model/call_facts.h"
#include "model/finding.h"

namespace launchcheck {

Finding failed_call(const CallFacts& facts, CudaError error, const Locate& locate);

}  // namespace launchcheck
