#include "runtime/checks/gpu_checks.h"

#include <utility>

namespace launchcheck {
namespace {

std::string node_key(const LaunchCall& call, const Kernel& kernel, std::span<void* const> arguments) {
    auto key = format("{} {} {} ", to_text(call.launch.grid), to_text(call.launch.block), call.launch.granted_shared());
    for (std::size_t i = 0; i < arguments.size(); ++i)
        key.append(static_cast<const char*>(arguments[i]), (*kernel.parameters)[i].size);
    return key;
}

}  // namespace

// The driver must refuse what it would refuse of the kernel itself, so a bad launch gets no instrumented copy.
std::optional<GpuChecks::InstrumentedLaunch> GpuChecks::instrumented_launch(const event::Attempt& attempt,
                                                                            const KnownKernel& known) {
    const auto& call = attempt.call;
    auto arguments = is_good_for(call, &known) ? argument_places(call, known.kernel) : std::nullopt;
    auto entry = arguments ? kernels_.entry_for(call, known) : nullptr;
    auto instrumented = entry ? kernels_.instrumented_of(*entry, {call.launch, known.kernel, *known.device}) : nullptr;
    if (!instrumented) return std::nullopt;
    InstrumentedLaunch launch{std::move(entry), std::move(instrumented), std::move(*arguments)};
    launch.launching = launch.instrumented->prepare(launch.arguments, attempt.trace);
    account_for(launch);
    return launch;
}

void GpuChecks::add_gap(InstrumentedEntry& entry, const Gap& gap) {
    if (!entry.has_gap.exchange(true)) add_coverage(*this, entry.original.identity, {.bounds = bounds_coverage(gap)});
}

void GpuChecks::account_for(const InstrumentedLaunch& launch) {
    auto& entry = *launch.entry;
    if (!entry.has_run && !entry.has_run.exchange(true)) {
        count_gpu_checks(*this, entry.original.identity, launch.instrumented->coverage());
        if (auto gap = gap_for_pool(state.memory(), launch.instrumented->buffers_of(launch.arguments)))
            add_gap(entry, *gap);
    }
    if (launch.launching.table.has_unknown_buffer && !entry.has_gap) add_gap(entry, {Reason::gpu_unknown_buffer});
    if (launch.launching.table.has_unknown_map && !entry.has_gap) add_gap(entry, {Reason::unknown_tensor_map});
}

void GpuChecks::ran_unchecked(const LaunchCall& call, const KnownKernel& known) {
    const auto entry = kernels_.entry_for(call, known);
    if (!entry || entry->has_gap) return;
    std::unique_lock lock{entry->mutex};
    const auto why = !entry->obstacle.empty() ? entry->obstacle
                     : entry->instrumented    ? "a launch would not fit its instrumented copy"
                     : entry->tries == 0      ? "we learnt of its handle only from its first launch"
                                              : "other kernels kept running, and loading it would wait for them";
    lock.unlock();
    add_gap(*entry, {Reason::not_instrumented, {}, why});
}

void GpuChecks::on(event::ReplayAccepted& accepted) {
    if (!state.has_instrumented) return;
    const std::scoped_lock lock{mutex_};
    accepted.is_instrumented = instrumented_executables_.contains(accepted.attempt.call.handle);
}

void GpuChecks::on(const event::ExecutableEnding& ending) {
    const std::scoped_lock lock{mutex_};
    instrumented_executables_.erase(ending.executable);
}

void GpuChecks::on(const event::Launching& launching) {
    auto& attempt = launching.attempt;
    const auto& call = attempt.call;
    if (!settings.has_gpu_checks() || attempt.is_paused || attempt.capture.status != CU_STREAM_CAPTURE_STATUS_NONE)
        return;
    const auto* known = known_before_launch(state, call, attempt.known);
    auto launch = known ? instrumented_launch(attempt, *known) : std::nullopt;
    if (!launch) return;
    attempt.buffer_table = launch->instrumented->upload_buffers(launch->launching, call);
    attempt.stand_in =
        launch->instrumented->stand_in(std::move(launch->launching), std::move(launch->arguments), known);
}

void GpuChecks::on(event::LaunchAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    if (!settings.has_gpu_checks() || !accepted.known) return;
    if (attempt.stand_in) {
        accepted.heed = LoadedInstrumented::heed_for(*attempt.stand_in);
    } else if (attempt.capture.id == 0) {
        if (!attempt.is_paused) ran_unchecked(attempt.call, *accepted.known);
    } else if (state.captures.is_into_own_graph(attempt.capture.id)) {
        remember_node(accepted);
    } else if (const auto entry = kernels_.entry_for(attempt.call, *accepted.known)) {
        // The graph may be the body of a condition, which its executable does not show.
        remember_node(accepted);
        add_gap(*entry, {Reason::gpu_graph_node});
    }
}

void GpuChecks::remember_node(event::KernelAccepted& accepted) {
    constexpr std::size_t most_nodes = 16384;
    const auto& call = accepted.attempt.call;
    const auto& known = *accepted.known;
    auto launch = instrumented_launch(accepted.attempt, known);
    if (!launch) return ran_unchecked(call, known);
    accepted.heed = std::bind_front(&LoadedInstrumented::allow_unused_reads, launch->instrumented);
    auto& entry = *launch->entry;
    const std::scoped_lock lock{entry.mutex};
    if (entry.nodes.size() == most_nodes) entry.nodes.clear();
    const auto [node, is_new] =
        entry.nodes.try_emplace(node_key(call, known.kernel, launch->arguments), launch->launching);
    if (is_new) return;
    // A pool may have given the same address to tensors of two sizes.
    launch->instrumented->widen(launch->launching, node->second);
    node->second = std::move(launch->launching);
}

void GpuChecks::replace(CUgraphExec executable, const LaunchCall& call) {
    const auto entry = kernels_.known_entry(call);
    const auto* known = entry ? entry->original.record->known.load() : nullptr;
    if (entry && !known) known = gather(state, call, FactDepth::attributes).value_or(FreshFacts{}).known;
    auto arguments = known ? argument_places(call, known->kernel) : std::nullopt;
    if (!entry) return;
    std::unique_lock lock{entry->mutex};
    const auto node = arguments ? entry->nodes.find(node_key(call, known->kernel, *arguments)) : entry->nodes.end();
    auto stand_in = node == entry->nodes.end()
                        ? StandIn{}
                        : entry->instrumented->stand_in(node->second, std::move(*arguments), known);
    lock.unlock();
    if (stand_in.function && state.patcher.is_open()) {
        const auto module = state.gpus.driver()->function_module.ask<CUmodule>(stand_in.function);
        state.patcher.rule_out_unless_patched(module.value_or(nullptr));
    }
    if (!stand_in.function || !replace_node(*state.gpus.driver(), executable, call, stand_in)) {
        // An installed kernel has no line in the coverage.
        if (!entry->original.identity.is_own)
            journal.add_blind_spot("a graph's node with an installed kernel ran without GPU checks");
        return add_gap(*entry, {Reason::gpu_graph_node});
    }
    const std::scoped_lock guard{mutex_};
    instrumented_executables_.insert(executable);
}

void GpuChecks::on(event::NodeAccepted& accepted) {
    if (!settings.has_gpu_checks() || !accepted.node || !is_good_for(accepted.attempt.call, accepted.known)) return;
    remember_node(accepted);
    if (accepted.executable) replace(accepted.executable, accepted.attempt.call);
}

void GpuChecks::on(const event::GraphBuilt& built) {
    if (!settings.has_gpu_checks() || !kernels_.any()) return;
    for (const auto& call : read_nodes(*state.gpus.driver(), built.graph).kernels) replace(built.executable, call);
}

}  // namespace launchcheck
