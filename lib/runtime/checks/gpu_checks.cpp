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
std::optional<GpuChecks::InstrumentedLaunch> GpuChecks::instrumented_launch(const LaunchCall& call,
                                                                            const KnownKernel& known) {
    auto arguments = is_good_for(call, &known) ? argument_places(call, known.kernel) : std::nullopt;
    auto entry = arguments ? kernels_.entry_for(call, known) : nullptr;
    auto instrumented = entry ? kernels_.instrumented_of(*entry, {call.launch, known.kernel, *known.device}) : nullptr;
    if (!instrumented) return std::nullopt;
    InstrumentedLaunch launch{std::move(entry), std::move(instrumented), std::move(*arguments)};
    launch.launching = launch.instrumented->prepare(launch.arguments);
    account_for(launch);
    return launch;
}

void GpuChecks::add_gap(InstrumentedEntry& entry, const Gap& gap) {
    if (!entry.has_gap.exchange(true)) add_coverage(*this, entry.original.identity, {.bounds = bounds_coverage(gap)});
}

void GpuChecks::account_for(const InstrumentedLaunch& launch) {
    auto& entry = *launch.entry;
    if (!entry.has_run && !entry.has_run.exchange(true)) {
        add_coverage(*this, entry.original.identity, launch.instrumented->coverage());
        if (auto gap = gap_for_pool(state, launch.instrumented->buffers_of(launch.arguments))) add_gap(entry, *gap);
    }
    if (launch.launching.table.has_unknown_buffer && !entry.has_gap) add_gap(entry, {Reason::gpu_unknown_buffer});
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

void GpuChecks::note_unread(Position launch) {
    const std::scoped_lock lock{mutex_};
    unread_[launch.stream] = launch.moment;
    journal.counts().unread_gpu_findings.store(1, std::memory_order_relaxed);
}

void GpuChecks::report() {
    if (!settings.gpu_checks) return;
    kernels_.report();
    const std::scoped_lock lock{mutex_};
    std::erase_if(unread_, [&](const auto& each) { return state.order.is_done({each.first, each.second}); });
    if (unread_.empty()) journal.counts().unread_gpu_findings = 0;
}

void GpuChecks::on(const event::Pausing& pausing) {
    report();
    // The fault, or else the blind spot for kernels that still run, says the rest.
    if (pausing.context) return;
    const std::scoped_lock lock{mutex_};
    unread_.clear();
    journal.counts().unread_gpu_findings = 0;
}

void GpuChecks::on(const event::ReplayAccepted& accepted) {
    if (!settings.gpu_checks || !accepted.at) return;
    if (const std::scoped_lock lock{mutex_}; !instrumented_executables_.contains(accepted.attempt.call.handle)) return;
    note_unread(*accepted.at);
}

void GpuChecks::on(const event::ExecutableEnding& ending) {
    const std::scoped_lock lock{mutex_};
    instrumented_executables_.erase(ending.executable);
}

void GpuChecks::on(const event::Launching& launching) {
    auto& attempt = launching.attempt;
    const auto& call = attempt.call;
    if (!settings.gpu_checks || attempt.capture.status != CU_STREAM_CAPTURE_STATUS_NONE) return;
    const auto* known = known_where_it_runs(state, call, attempt.known);
    // A handle that we saw handed out is safe to ask about before its launch.
    if (!known && state.kernels.find(call.handle))
        known = gather(state, call, FactDepth::attributes).value_or(FreshFacts{}).known;
    if (auto launch = known ? instrumented_launch(call, *known) : std::nullopt)
        attempt.stand_in =
            launch->instrumented->stand_in(std::move(launch->launching), std::move(launch->arguments), known);
}

void GpuChecks::on(const event::LaunchAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    if (!settings.gpu_checks || !accepted.known) return;
    if (attempt.stand_in) {
        static_cast<LoadedInstrumented*>(attempt.stand_in->owner.get())
            ->heed(*attempt.stand_in, accepted.for_gpu_checks);
        if (accepted.at) note_unread(*accepted.at);
    } else if (attempt.capture.id == 0) {
        ran_unchecked(attempt.call, *accepted.known);
    } else if (state.captures.is_into_own_graph(attempt.capture.id)) {
        remember_node(accepted);
    } else if (const auto entry = kernels_.entry_for(attempt.call, *accepted.known)) {
        // The graph may be the body of a condition, which its executable does not show.
        remember_node(accepted);
        add_gap(*entry, {Reason::gpu_graph_node});
    }
}

void GpuChecks::remember_node(const event::KernelAccepted& accepted) {
    constexpr std::size_t most_nodes = 16384;
    const auto& call = accepted.attempt.call;
    const auto& known = *accepted.known;
    auto launch = instrumented_launch(call, known);
    if (!launch) return ran_unchecked(call, known);
    launch->instrumented->allow_unused_reads(accepted.for_gpu_checks);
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
    if (!stand_in.function || !replace_node(*state.gpus.driver(), executable, call, stand_in))
        return add_gap(*entry, {Reason::gpu_graph_node});
    const std::scoped_lock guard{mutex_};
    instrumented_executables_.insert(executable);
}

void GpuChecks::on(const event::NodeAccepted& accepted) {
    if (!settings.gpu_checks || !accepted.node || !is_good_for(accepted.attempt.call, accepted.known)) return;
    remember_node(accepted);
    if (accepted.executable) replace(accepted.executable, accepted.attempt.call);
}

void GpuChecks::on(const event::GraphBuilt& built) {
    if (!settings.gpu_checks) return;
    for (const auto& call : read_nodes(*state.gpus.driver(), built.graph).kernels) replace(built.executable, call);
}

}  // namespace launchcheck
