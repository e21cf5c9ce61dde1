#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "errors/errors.h"
#include "model/fault_facts.h"
#include "model/finding.h"

namespace launchcheck {

// What a fatal error means, and what to look for.
std::string fault_explanation(CudaError error);

// What the kernel did, as in "a kernel accessed an illegal address".
std::string fault_action(CudaError error);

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
