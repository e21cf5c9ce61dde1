#include "watch/graph_watch.h"

#include <algorithm>
#include <vector>

#include "driver/call_arguments.h"
#include "model/symbol.h"
#include "rules/graphs.h"

namespace launchcheck {

void GraphWatch::node_given(CUgraphNode node, const LaunchCall& call, Marker marker) {
    const auto registration = node ? inventory_.identify(call.handle) : std::nullopt;
    if (!registration) return;
    inventory_.executables().node_added(
        node, {registration->state, reporter_.tracer().here(call.handle), marker, inventory_.clock().now()});
}

std::optional<GraphKernel> GraphWatch::kernel_of(const LaunchCall& call) {
    if (!inventory_.known(call.handle)) inventory_.gather(call, Inventory::Depth::attributes);
    const auto* known = inventory_.known(call.handle);
    const auto registration = inventory_.registry().find(call.handle);
    if (!known || !registration) return std::nullopt;
    GraphKernel kernel{.node = call.node, .launch = call.launch, .arguments = arguments_of(call, known->kernel)};
    kernel.origin = {.state = registration->state, .moment = inventory_.clock().now()};
    return kernel;
}

void GraphWatch::executable_node_given(CUgraphExec executable, const LaunchCall& call) {
    auto kernel = kernel_of(call);
    if (!kernel) return inventory_.executables().changed_unseen(executable);
    inventory_.executables().node_changed(executable, std::move(*kernel));
}

void GraphWatch::built(CUgraphExec executable, CUgraph graph) {
    std::vector<GraphKernel> kernels;
    for (const auto& call : read_kernel_nodes(*inventory_.driver(), graph)) {
        auto kernel = kernel_of(call);
        if (!kernel) continue;
        kernel->origin =
            inventory_.executables().origin_of(call.node, kernel->origin.state->symbol).value_or(kernel->origin);
        kernels.push_back(std::move(*kernel));
    }
    inventory_.executables().built(executable, std::move(kernels));
}

void GraphWatch::before_replay(CUgraphExec executable) {
    for (const auto& [kernel, word, allocation, freed_at] : inventory_.executables().newly_dangling(executable)) {
        const auto name = demangled(kernel.origin.state->symbol);
        auto finding = graph_freed_memory(word, {Pointee::Kind::freed, allocation.base, allocation.size, 0, freed_at},
                                          kernel.origin.trace, name, reporter_.locate());
        finding.kernel = name;
        finding.launch = kernel.launch;
        reporter_.report_here(finding);
    }
}

}  // namespace launchcheck
