// The checks of a launch against the limits.
#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "model/finding.h"
#include "model/launch.h"
#include "runtime/check.h"

namespace launchcheck {

// Kernel nodes that the driver took, but will refuse when their graph is instantiated, and where each was added. A
// captured launch has no node handle that we could see, so a node is known by its kernel and shape.
class DoomedNodes {
public:
    void add(const std::string& symbol, const Launch& launch, Trace trace);
    std::optional<Trace> trace_of(const std::string& symbol, const Launch& launch) const;
    bool empty() const;

private:
    struct Node {
        std::string symbol;
        Launch launch;
        Trace trace;
    };

    mutable std::mutex mutex_;  // Guards the next.
    std::deque<Node> nodes_;    // Newest first.
};

// Holds launches and graphs against the launch rules. A refusal that no rule explains is reported as that.
class LimitCheck : public Check {
public:
    explicit LimitCheck(const Check& check) : Check{check} {}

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

struct RefusalCount : Check {
    void on(const event::LaunchRefused& /*refused*/) const { journal.counts().add(&Totals::refused); }
};

// Accounts for the own kernels whose launches never come to a dry run.
class CoverageCheck : public Check {
public:
    explicit CoverageCheck(const Check& check) : Check{check} {}

    void on(const event::KernelAccepted& accepted);
    void on(const event::LaunchRefused& refused);

private:
    // `device` is null where the kernel's code cannot be read for one.
    void account_for(const std::string& symbol, const void* handle, const Device* device, Reason gap);
    bool is_first(const std::string& symbol, Reason gap);

    std::mutex mutex_;  // Guards the next.
    std::set<std::pair<std::string, Reason>> told_;
};

}  // namespace launchcheck
