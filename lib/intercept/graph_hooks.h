#pragma once

// The driver door for graphs.

#include "intercept/launch_hooks.h"

namespace launchcheck::hook {

template <class Parameters>
std::optional<LaunchCall> kernel_node_in(const Parameters* parameters) {
    return parameters ? std::optional{node_call(*parameters)} : std::nullopt;
}

inline std::optional<LaunchCall> kernel_node_in(const CUgraphNodeParams* parameters) {
    return kernel_node_in(parameters && parameters->type == CU_GRAPH_NODE_TYPE_KERNEL ? &parameters->kernel : nullptr);
}

template <class Parameters, class PassOn>
CUresult added(const Parameters* parameters, PassOn pass_on) {
    auto node = kernel_node_in(parameters);
    return node ? judged(*node, &Counts::Stripe::graph_nodes, pass_on) : pass_on();
}

// New parameters leave a node's attributes as they were.
template <class Parameters, class PassOn>
CUresult updated(CUgraphNode handle, const Parameters* parameters, PassOn pass_on) {
    auto node = handle ? kernel_node_in(parameters) : std::nullopt;
    if (!node) return pass_on();
    return judged(*node, &Counts::Stripe::graph_nodes, pass_on, [&](Watch& watching, LaunchCall& refused) {
        add_node_attributes(*watching.inventory().driver(), handle, refused.launch);
    });
}

template <class Parameters>
CUresult add_kernel_node(DriverCall<CUgraphNode*, CUgraph, const CUgraphNode*, std::size_t, const Parameters*> call,
                         CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
                         const Parameters* parameters) {
    return added(parameters, [&] { return call(node, graph, dependencies, count, parameters); });
}

inline CUresult add_node_with_edges(
    DriverCall<CUgraphNode*, CUgraph, const CUgraphNode*, const CUgraphEdgeData*, std::size_t, CUgraphNodeParams*> call,
    CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, const CUgraphEdgeData* edges, std::size_t count,
    CUgraphNodeParams* parameters) {
    return added(parameters, [&] { return call(node, graph, dependencies, edges, count, parameters); });
}

template <class Parameters>
CUresult set_node(DriverCall<CUgraphNode, const Parameters*> call, CUgraphNode node, const Parameters* parameters) {
    return updated(node, parameters, [&] { return call(node, parameters); });
}

template <class Parameters>
CUresult set_executable_node(DriverCall<CUgraphExec, CUgraphNode, const Parameters*> call, CUgraphExec executable,
                             CUgraphNode node, const Parameters* parameters) {
    return updated(node, parameters, [&] { return call(executable, node, parameters); });
}

inline CUresult set_node_attribute(DriverCall<CUgraphNode, CUlaunchAttributeID, const CUlaunchAttributeValue*> call,
                                   CUgraphNode handle, CUlaunchAttributeID id, const CUlaunchAttributeValue* value) {
    std::optional<LaunchCall> node;
    if (handle && value && (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION || id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)) {
        guarded([&](Watch& watching) { node = read_kernel_node(*watching.inventory().driver(), handle); });
    }
    if (!node) return call(handle, id, value);
    apply_attribute(node->launch, id, *value);
    return judged(*node, nullptr, [&] { return call(handle, id, value); });
}

template <class PassOn>
CUresult whole_graph(CUgraph graph, Watch::GraphCall kind, PassOn pass_on) {
    if (this_thread.in_driver || !graph) return pass_on();
    const auto result = into_driver(pass_on);
    guarded([&](Watch& watching) { watching.graph_judged(graph, kind, {result}); });
    return result;
}

template <class... Options>
CUresult instantiate(DriverCall<CUgraphExec*, CUgraph, Options...> call, CUgraphExec* executable, CUgraph graph,
                     Options... options) {
    return whole_graph(graph, Watch::GraphCall::instantiate, [&] { return call(executable, graph, options...); });
}

template <class... Results>
CUresult update_executable(DriverCall<CUgraphExec, CUgraph, Results...> call, CUgraphExec executable, CUgraph graph,
                           Results... results) {
    return whole_graph(graph, Watch::GraphCall::update, [&] { return call(executable, graph, results...); });
}

inline CUresult replay_graph(DriverCall<CUgraphExec, CUstream> call, CUgraphExec executable, CUstream stream) {
    auto* const current = this_thread.in_driver ? nullptr : watch();
    if (!current) return call(executable, stream);
    count(*current, &Counts::Stripe::graph_replays);
    return into_driver([&] { return call(executable, stream); });
}

}  // namespace launchcheck::hook
