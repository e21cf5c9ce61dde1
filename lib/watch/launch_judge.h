#pragma once

#include <string>

#include "check/check.h"
#include "state/doomed_nodes.h"
#include "watch/dry_run_watch.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// What is expected of a launch before it is passed on.
struct Prediction {
    const KnownKernel* known = nullptr;
    bool is_good = false;  // If it is, and the driver agrees, the rules have nothing to say.
};

// Holds live launches and graphs against the launch rules.
class LaunchJudge {
public:
    LaunchJudge(Inventory& inventory, Reporter& reporter, DryRunWatch& dry_runs)
        : inventory_{inventory}, reporter_{reporter}, dry_runs_{dry_runs} {}

    void accepted(LaunchCall call);

    // Reports the rules that it breaks, or else that none explains it.
    void refused(LaunchCall call, const std::string& symbol, Prediction prediction, CudaError error);

    // The driver has taken or refused all of a graph's nodes. True if a rule explains a refusal.
    bool graph_judged(CUgraph graph, CudaError result);

private:
    Judgement judge_with_history(FreshFacts& facts);

    Inventory& inventory_;
    Reporter& reporter_;
    DryRunWatch& dry_runs_;
    DoomedNodes doomed_nodes_;
};

}  // namespace launchcheck
