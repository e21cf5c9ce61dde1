#include "intercept/graph_hooks.h"

namespace launchcheck::hook {

CUresult node_judged(NodeCall node, const std::function<CUresult()>& pass_on) {
    auto* const current = this_thread.in_driver ? nullptr : watch();
    if (!current) return pass_on();
    auto& call = node.call;
    if (node.gives_parameters) count(*current, &Totals::graph_nodes);
    Attempt attempt{node.name, current->predict(call)};
    guarded([&](Watch& watching) { watching.before_launch(call, attempt); });
    const auto result = into_driver(pass_on);
    guarded([&](Watch& watching) {
        // New parameters leave a node's attributes as they were.
        if (call.node && node.gives_parameters && rules_can_cause({result}))
            add_node_attributes(*watching.inventory().driver(), call.node, call.launch);
        watching.node_returned(call, attempt, {result});
        if (result != CUDA_SUCCESS || !node.gives_parameters) return;
        if (node.executable) return watching.graphs().executable_node_given(node.executable, call);
        watching.graphs().node_given(node.added ? *node.added : call.node, call);
    });
    return result;
}

}  // namespace launchcheck::hook
