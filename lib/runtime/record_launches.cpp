// Launches that need more than the fast path, and graphs.

#include <utility>

#include "runtime/recording.h"

namespace launchcheck {
namespace {

void predict(const State& state, event::Attempt& attempt) {
    attempt.known = state.kernels.known(attempt.call.handle);
    attempt.is_predicted_good = is_good_for(attempt.call, attempt.known);
}

// The driver crashes on a stream that was destroyed.
void find_capture(const State& state, event::Attempt& attempt) {
    if (state.captures.any() && !state.is_destroyed(attempt.call.stream))
        attempt.capture = capture_state(*state.gpus.driver(), attempt.call.stream);
}

// Only after the driver has taken a handle is it sure to be loaded, and safe to ask about.
void learn_kernel(State& state, event::KernelAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    accepted.known = known_where_it_runs(state, attempt.call, attempt.known);
    if (accepted.known == attempt.known ? attempt.is_predicted_good : is_good_for(attempt.call, accepted.known)) return;
    if (auto facts = gather(state, attempt.call, FactDepth::attributes))
        accepted.fresh = std::make_unique<FreshFacts>(std::move(*facts));
    accepted.known = accepted.fresh ? accepted.fresh->known : nullptr;
    if (!accepted.known) return;
    auto& kernel = accepted.fresh->record->kernel;
    if (!kernel.first_launch) kernel.first_launch = state.tracer.here(attempt.call.handle);
}

void log_marking(State& state, LaunchLog& log, const event::Attempt& attempt) {
    if (state.is_marking) log.mark({attempt.marker.value_or(Marker{}), state.tracer.here(attempt.call.handle)});
}

void log_slowly(State& state, event::LaunchAccepted& accepted) {
    static const Kernel undescribed;
    const auto& call = accepted.attempt.call;
    const auto* known = accepted.known;
    log_marking(state, accepted.log, accepted.attempt);
    if (!known || !known->is_dry_run)
        return record_launch(state, accepted.log, call, known ? &known->kernel : &undescribed);
    accepted.sighting =
        accepted.log.sighting_of(call.launch, record_with_digest(state, accepted.log, call, known->kernel));
}

void node_given(State& state, CUgraphNode node, const event::Attempt& attempt) {
    const auto* handle = attempt.call.handle;
    const auto registration = node ? identify(state, handle) : std::nullopt;
    if (!registration) return;
    state.executables.node_added(
        node, {registration->kernel, state.tracer.here(handle), attempt.marker.value_or(Marker{}), state.clock.now()});
}

std::optional<GraphKernel> graph_kernel_of(const State& state, const LaunchCall& call) {
    if (!state.kernels.known(call.handle)) gather(state, call, FactDepth::attributes);
    const auto* known = state.kernels.known(call.handle);
    const auto registration = state.kernels.find(call.handle);
    if (!known || !registration) return std::nullopt;
    GraphKernel kernel{.node = call.node, .launch = call.launch, .arguments = arguments_of(call, known->kernel)};
    kernel.origin = {.kernel = registration->kernel, .moment = state.clock.now()};
    return kernel;
}

}  // namespace

void record(State& state, const event::Launching& launching) {
    predict(state, launching.attempt);
    find_capture(state, launching.attempt);
}

void record(State& state, const event::NodeGiving& giving) { predict(state, giving.attempt); }

void record(State& state, event::Replaying& replaying) {
    find_capture(state, replaying.attempt);
    replaying.dangling = state.executables.newly_dangling(replaying.attempt.call.handle);
}

void record(State& state, event::LaunchAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    learn_kernel(state, accepted);
    if (attempt.capture.id != 0) {
        node_given(state, capture_state(*state.gpus.driver(), attempt.call.stream).last_node, attempt);
    } else {
        log_slowly(state, accepted);
        accepted.at = state.order.work_on(state.key_of(attempt.call.stream));
    }
    record(state, event::CallSucceeded{attempt.name});
}

void record(State& state, event::LaunchNew& launched) {
    learn_kernel(state, launched);
    launched.at = state.order.work_on(state.key_of(launched.attempt.call.stream));
}

void record(State& state, event::NodeAccepted& accepted) {
    learn_kernel(state, accepted);
    if (!accepted.executable) return node_given(state, accepted.node, accepted.attempt);
    auto kernel = graph_kernel_of(state, accepted.attempt.call);
    if (!kernel) return state.executables.changed_unseen(accepted.executable);
    state.executables.node_changed(accepted.executable, std::move(*kernel));
}

void record(State& state, event::LaunchRefused& refused) {
    auto& handle = refused.attempt.call.handle;
    if (refused.stub) {
        refused.symbol = state.symbol_of_stub(refused.stub);
        handle = state.kernels.latest(refused.symbol);
        return;
    }
    // With any other code, the handle may be one that it is not safe to ask about.
    const auto registration = rules_can_cause(refused.error) ? identify(state, handle) : state.kernels.find(handle);
    if (registration) refused.symbol = registration->kernel->symbol;
}

// New parameters leave a node's attributes as they were.
void record(State& state, event::NodeRefused& refused) {
    auto& call = refused.attempt.call;
    if (call.node && refused.gave_parameters && rules_can_cause(refused.error))
        add_node_attributes(*state.gpus.driver(), call.node, call.launch);
    record(state, static_cast<event::LaunchRefused&>(refused));
}

void record(State& state, event::ReplayAccepted& accepted) {
    const auto& attempt = accepted.attempt;
    if (attempt.capture.id == 0) {
        log_marking(state, accepted.log, attempt);
        record_launch(state, accepted.log, attempt.call, nullptr);
        accepted.at = state.order.work_on(state.key_of(attempt.call.stream));
        state.order.object_used(attempt.call.handle, accepted.at->stream);
        if (state.executables.other_nodes_of(attempt.call.handle).signal) {
            record(state, event::StreamSignals{attempt.call.stream, true});
            state.order.events_forgotten();
        }
    }
    accepted.is_changed = state.executables.replayed(attempt.call.handle);
    record(state, event::CallSucceeded{attempt.name});
}

void record(State& state, const event::GraphBuilt& built) {
    auto [calls, others] = read_nodes(*state.gpus.driver(), built.graph);
    std::vector<GraphKernel> kernels;
    for (const auto& call : calls) {
        auto kernel = graph_kernel_of(state, call);
        if (!kernel) others = OtherNodes::of_any_kind();
        if (!kernel) continue;
        kernel->origin = state.executables.origin_of(call.node, kernel->origin.kernel->symbol).value_or(kernel->origin);
        kernels.push_back(std::move(*kernel));
    }
    state.executables.built(built.executable, std::move(kernels), others);
}

void record(State& state, const event::ExecutableChanged& changed) {
    state.executables.changed_unseen(changed.executable);
}

void record(State& state, const event::NodeEnabled& enabled) {
    state.executables.node_enabled(enabled.executable, enabled.node, enabled.enabled);
}

void record(State& state, const event::ExecutableEnding& ending) {
    state.executables.destroyed(ending.executable);
    state.order.object_ended(ending.executable);
}

}  // namespace launchcheck
