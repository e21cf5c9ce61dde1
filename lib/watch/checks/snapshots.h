// Chooses the live launches to dry-run, and takes their snapshots.

#pragma once

#include <optional>
#include <vector>

#include "check/dry_run.h"
#include "watch/step.h"

namespace launchcheck {

// For a launch or a node that the driver accepted. Nothing, unless it is chosen. It settles the kernel after its first
// launches.
std::optional<Outcome> dry_run_if_due(const Step& step, KernelRecord& record, const Launch& launch,
                                      const KnownKernel& known, const Arguments& arguments);

// Looks at the launches that a refusal's fixes suggest.
void try_fixes(const Step& step, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts);

}  // namespace launchcheck
