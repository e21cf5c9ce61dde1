// The driver layer for graphs.
#pragma once

#include <algorithm>
#include <type_traits>

#include "intercept/call_hooks.h"
#include "intercept/launch_hooks.h"
#include "intercept/memory_hooks.h"

namespace launchcheck::hook {

template <class Parameters>
std::optional<LaunchCall> kernel_node_in(const Parameters* parameters) {
    return parameters ? std::optional{node_call(*parameters)} : std::nullopt;
}

inline std::optional<LaunchCall> kernel_node_in(const CUgraphNodeParams* parameters) {
    return kernel_node_in(parameters && parameters->type == CU_GRAPH_NODE_TYPE_KERNEL ? &parameters->kernel : nullptr);
}

// A call that gives a graph a kernel node, or changes one.
struct NodeCall {
    std::string_view name;
    LaunchCall call;
    CUgraphNode* added = nullptr;      // Where the driver puts a new node.
    CUgraphExec executable = nullptr;  // If only that graph's copy of the node is changed.
    bool gives_parameters = true;
};

CUresult node_judged(const NodeCall& node, const std::function<CUresult()>& pass_on);

inline void changed_unseen(State& state, CUgraphExec executable) {
    catch_up();
    state.executables.changed_unseen(executable);
}

// The driver writes the address into the parameters.
template <class Parameters, class PassOn>
CUresult allocation_added(std::string_view name, const Parameters* parameters, const PassOn& pass_on) {
    return watched({name}, pass_on, [&](State& state) {
        log_allocation(state, {parameters->dptr, parameters->bytesize}, Allocation::Kind::graph);
    });
}

inline CUresult add_allocation_node(DriverCall<Word, Word, Word, Word, CUDA_MEM_ALLOC_NODE_PARAMS*> call, Word node,
                                    Word graph, Word dependencies, Word count, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
    return allocation_added(call.name, parameters, [&] { return call(node, graph, dependencies, count, parameters); });
}

template <class Parameters, class PassOn>
CUresult added(std::string_view name, CUgraphNode* handle, const Parameters* parameters, const PassOn& pass_on) {
    if constexpr (std::is_same_v<Parameters, CUgraphNodeParams>) {
        if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            return allocation_added(name, &parameters->alloc, pass_on);
    }
    const auto node = kernel_node_in(parameters);
    return node ? node_judged({name, *node, handle}, std::cref(pass_on)) : pass_on();
}

template <class Parameters, class PassOn>
CUresult updated(std::string_view name, CUgraphExec executable, CUgraphNode handle, const Parameters* parameters,
                 const PassOn& pass_on) {
    auto node = handle ? kernel_node_in(parameters) : std::nullopt;
    if (node) node->node = handle;
    if (!node && executable) update([&](State& state) { changed_unseen(state, executable); });
    return node ? node_judged({name, *node, nullptr, executable}, std::cref(pass_on)) : pass_on();
}

template <class Parameters>
CUresult add_kernel_node(DriverCall<CUgraphNode*, CUgraph, const CUgraphNode*, std::size_t, const Parameters*> call,
                         CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, std::size_t count,
                         const Parameters* parameters) {
    return added(call.name, node, parameters, [&] { return call(node, graph, dependencies, count, parameters); });
}

inline CUresult add_node_with_edges(
    DriverCall<CUgraphNode*, CUgraph, const CUgraphNode*, const CUgraphEdgeData*, std::size_t, CUgraphNodeParams*> call,
    CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies, const CUgraphEdgeData* edges, std::size_t count,
    CUgraphNodeParams* parameters) {
    return added(call.name, node, parameters,
                 [&] { return call(node, graph, dependencies, edges, count, parameters); });
}

template <class Parameters>
CUresult set_node(DriverCall<CUgraphNode, const Parameters*> call, CUgraphNode node, const Parameters* parameters) {
    return updated(call.name, nullptr, node, parameters, [&] { return call(node, parameters); });
}

template <class Parameters>
CUresult set_executable_node(DriverCall<CUgraphExec, CUgraphNode, const Parameters*> call, CUgraphExec executable,
                             CUgraphNode node, const Parameters* parameters) {
    return updated(call.name, executable, node, parameters, [&] { return call(executable, node, parameters); });
}

inline CUresult set_node_attribute(DriverCall<CUgraphNode, CUlaunchAttributeID, const CUlaunchAttributeValue*> call,
                                   CUgraphNode handle, CUlaunchAttributeID id, const CUlaunchAttributeValue* value) {
    std::optional<LaunchCall> node;
    if (handle && value && std::ranges::count(judged_attributes, id, &JudgedAttribute::id) > 0) {
        guarded([&](Analyser& current) { node = read_kernel_node(*current.state().gpus.driver(), handle); });
    }
    if (!node) return call(handle, id, value);
    apply_attribute(node->launch, id, *value);
    const auto pass_on = [&] { return call(handle, id, value); };
    return node_judged({.name = call.name, .call = *node, .gives_parameters = false}, std::cref(pass_on));
}

template <class PassOn>
CUresult whole_graph(std::string_view name, CUgraphExec* executable, CUgraph graph, bool is_update, PassOn pass_on) {
    if (this_thread.in_driver || !graph) return pass_on();
    emit(event::GraphBuilding{});
    const auto result = into_driver(pass_on);
    if (result == CUDA_SUCCESS) {
        emit(event::GraphBuilt{*executable, graph});
    } else {
        emit(event::GraphRefused{{name, {result}}, graph, is_update});
    }
    return result;
}

template <class... Options>
CUresult instantiate(DriverCall<CUgraphExec*, CUgraph, Options...> call, CUgraphExec* executable, CUgraph graph,
                     Options... options) {
    return whole_graph(call.name, executable, graph, false, [&] { return call(executable, graph, options...); });
}

template <class... Results>
CUresult update_executable(DriverCall<CUgraphExec, CUgraph, Results...> call, CUgraphExec executable, CUgraph graph,
                           Results... results) {
    return whole_graph(call.name, &executable, graph, true, [&] { return call(executable, graph, results...); });
}

inline CUresult update_child_graph(DriverCall<CUgraphExec, CUgraphNode, CUgraph> call, CUgraphExec executable,
                                   CUgraphNode node, CUgraph child) {
    emit(event::GraphBuilding{});
    return watched(
        {call.name}, [&] { return call(executable, node, child); },
        [&](State& state) { changed_unseen(state, executable); });
}

inline CUresult enable_node(DriverCall<CUgraphExec, CUgraphNode, unsigned> call, CUgraphExec executable,
                            CUgraphNode node, unsigned enabled) {
    return watched(
        {call.name}, [&] { return call(executable, node, enabled); },
        [&](State& state) {
            catch_up();
            state.executables.node_enabled(executable, node, enabled != 0);
        });
}

inline CUresult destroy_graph(DriverCall<CUgraph> call, CUgraph graph) {
    return emit(event::GraphEnding{graph}) ? CUDA_SUCCESS : watched({call.name}, [&] { return call(graph); });
}

inline CUresult destroy_executable(DriverCall<CUgraphExec> call, CUgraphExec executable) {
    log_call(Ordering{Ordering::Kind::object_ended, {}, executable});
    emit(event::ExecutableEnding{executable});
    return watched({call.name}, [&] { return call(executable); });
}

CUresult replay_graph(DriverCall<CUgraphExec, CUstream> call, CUgraphExec executable, CUstream stream);

}  // namespace launchcheck::hook
