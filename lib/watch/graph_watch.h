#pragma once

#include <optional>

#include "errors/errors.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// Keeps each executable graph's kernels and their arguments, and warns of those that point into freed memory.
class GraphWatch {
public:
    GraphWatch(Inventory& inventory, Reporter& reporter) : inventory_{inventory}, reporter_{reporter} {}

    // A node was added or captured, or given new parameters.
    void node_given(CUgraphNode node, const LaunchCall& call, Marker marker = {});
    void executable_node_given(CUgraphExec executable, const LaunchCall& call);

    // It was instantiated or updated from the graph.
    void built(CUgraphExec executable, CUgraph graph);

    void before_replay(CUgraphExec executable);

private:
    std::optional<GraphKernel> kernel_of(const LaunchCall& call);

    Inventory& inventory_;
    Reporter& reporter_;
};

}  // namespace launchcheck
