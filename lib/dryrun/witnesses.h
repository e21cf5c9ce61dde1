#pragma once

#include <vector>

#include "dryrun/thread.h"

namespace launchcheck::ptx {

struct DryRun {
    std::vector<Witness> witnesses;  // At most one of each kind, a cause before what it leads to.
    bool is_idle = false;            // Every thread that was run ended with no store.
};

// Runs a few threads of a launch.
DryRun dry_run(const Scene& scene);

}  // namespace launchcheck::ptx
