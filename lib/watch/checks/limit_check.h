#pragma once

#include "watch/checks/doomed_nodes.h"
#include "watch/step.h"

namespace launchcheck {

// Holds launches and graphs against the launch rules. A refusal that no rule explains is reported as that.
class LimitCheck : public Step {
public:
    explicit LimitCheck(const Step& step) : Step{step} {}

    void on(const event::KernelAccepted& accepted);
    void on(const event::LaunchRefused& refused) const;
    void on(const event::GraphBuilt& built) { judge_graph(built.graph, {}); }
    void on(const event::GraphRefused& refused);

private:
    Judgement judge_with_history(FreshFacts& facts) const;

    // The driver has taken or refused all of a graph's nodes. True if a rule explains a refusal.
    bool judge_graph(CUgraph graph, CudaError result) const;

    DoomedNodes doomed_nodes_;
};

struct RefusalCount : Step {
    void on(const event::LaunchRefused& /*refused*/) const { journal.counts().add(&Totals::refused); }
};

}  // namespace launchcheck
