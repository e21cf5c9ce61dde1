#pragma once

#include <vector>

#include "errors/errors.h"
#include "model/fault_facts.h"
#include "model/finding.h"

namespace launchcheck {

// kernel-fault, and before it bad-pointer where the likeliest suspect has one. `messenger` is where the error surfaced.
std::vector<Finding> fault_findings(const FaultFacts& facts, CudaError error, const Site& messenger,
                                    const Locate& locate);

}  // namespace launchcheck
