// kernel-fault, bad-pointer and kernel-hang.

#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include "errors/errors.h"
#include "model/fault_facts.h"
#include "model/finding.h"

namespace launchcheck {

// kernel-fault, and before it bad-pointer where the likeliest suspect has one. `messenger` is where the error surfaced.
std::vector<Finding> fault_findings(const FaultFacts& facts, CudaError error, const Site& messenger,
                                    const Locate& locate);

// kernel-fault, or else kernel-hang for each kernel that was running.
std::vector<Finding> dump_findings(const CoreDump& dump);

// How long ago a launch was made.
using AgeOf = std::function<std::chrono::seconds(const PastLaunch&)>;

// kernel-hang, for at least one unfinished launch. With no `timeout`, something else has stopped the program.
Finding hang_finding(const FaultFacts& facts, std::optional<std::chrono::seconds> timeout, const AgeOf& age_of,
                     const Locate& locate);

}  // namespace launchcheck
