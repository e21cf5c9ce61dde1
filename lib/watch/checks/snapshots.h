// Chooses the live launches to dry-run, takes their snapshots, and says how far they were followed.

#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "check/dry_run.h"
#include "watch/step.h"

namespace launchcheck {

// For a launch or a node that the driver accepted. Nothing, unless it is chosen. It settles the kernel, unless each of
// its launches is to be dry-run.
std::optional<Outcome> dry_run_if_due(const Step& step, KernelRecord& record, const event::KernelAccepted& accepted,
                                      const Arguments& arguments);

// For a launch like that of an earlier snapshot, in other buffers. Nothing, if it strays into too many.
std::optional<Outcome> dry_run_again(const Step& step, Snapshot snapshot, const Arguments& arguments,
                                     const std::function<Outcome(const Snapshot&)>& run);

// Looks at the launches that a refusal's fixes suggest.
void try_fixes(const Step& step, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts);

}  // namespace launchcheck
