#include "watch/watch.h"

#include <filesystem>
#include <vector>

#include "driver/core_dumps.h"
#include "driver/queries.h"
#include "model/symbol.h"
#include "rules/handles.h"
#include "rules/images.h"

namespace launchcheck {

// What has nothing to do with the call that returns it.
bool Watch::is_process_wide(std::string_view call, CudaError error) {
    if (!is_fatal(error)) return handles_.explain_fork(call, error);
    faults_.surfaced(call, error);
    return true;
}

void Watch::call_returned(const ApiCall& call, CudaError result) {
    if (result.code == CUDA_SUCCESS) return captures_.call_succeeded(call.name);
    if (is_process_wide(call.name, result) || result.code == error::deinitialized) return;
    if (!captures_.call_failed(call.name, result) && call.is_noted)
        note_failed_call(call, result, inventory_, reporter_);
}

Prediction Watch::predict(const LaunchCall& call) const {
    const auto* known = inventory_.known(call.handle);
    if (!known) return {};
    const bool fits =
        known->envelope.holds(call.launch) || !breaks_a_rule({call.launch, known->kernel, *known->device});
    return {known, fits && gives_all_arguments(call, known->kernel)};
}

void Watch::before_launch(const LaunchCall& call, Attempt& attempt) {
    if (!attempt.prediction.known || is_destroyed(call.stream)) {
        attempt.reported = attempt.is_replay ? handles_.check_before(call.stream) : handles_.check_before(call);
    }
    if (attempt.reported && !attempt.is_replay) journal_.counts().add(&Totals::refused);
    if (attempt.reported || call.launch.graph_node) return;
    if (attempt.is_replay) graphs_.before_replay(as_handle<CUgraphExec>(call.handle));
    const auto capture = captures_.any() ? capture_state(*inventory_.driver(), call.stream) : CaptureState{};
    attempt.capture = capture.id;
    const bool takes_markers =
        capture.status == CU_STREAM_CAPTURE_STATUS_NONE || captures_.is_into_own_graph(capture.id);
    if (settings_.faults == Faults::mark && takes_markers)
        attempt.marker = markers_.before({inventory_.key_of(call.stream), capture.id}, call);
}

// In a capture the launch stays the stream's last node, since programs ask for that to find it.
void Watch::place_marker(const LaunchCall& call, const Attempt& attempt, bool defer) {
    if (attempt.marker)
        markers_.after({inventory_.key_of(call.stream), attempt.capture}, call.stream, defer || attempt.capture != 0);
}

void Watch::log_slowly(LaunchLog& log, const LaunchCall& call, const Attempt& attempt, const Kernel* kernel) {
    if (settings_.faults == Faults::mark)
        log.mark({attempt.marker.value_or(Marker{}), reporter_.tracer().here(call.handle)});
    log_launch(log, call, kernel);
}

void Watch::after_replay(const LaunchCall& call, const Attempt& attempt, CudaError result, LaunchLog& log) {
    const bool accepted = result.code == CUDA_SUCCESS;
    place_marker(call, attempt, !accepted);
    if (accepted && attempt.capture == 0) log_slowly(log, call, attempt, nullptr);
    call_returned({attempt.name, call.stream, true}, result);
}

void Watch::after_launch(const LaunchCall& call, const Attempt& attempt, CudaError result, LaunchLog& log) {
    if (attempt.is_replay) return after_replay(call, attempt, result, log);
    const bool accepted = result.code == CUDA_SUCCESS;
    if (accepted && !attempt.prediction.is_good) judge_.accepted(call);
    const auto* known = inventory_.known(call.handle);
    // A marker would hold back a kernel's dependent.
    place_marker(call, attempt, !accepted || (known && known->starts_dependents));
    if (!accepted) return driver_refused(call, attempt, result);

    if (attempt.capture != 0) {
        graphs_.node_given(capture_state(*inventory_.driver(), call.stream).last_node, call,
                           attempt.marker.value_or(Marker{}));
    } else {
        static const Kernel undescribed;
        log_slowly(log, call, attempt, known ? &known->kernel : &undescribed);
    }
    if (known && surveys_) survey(call, *known);
    if (known && (!known->is_settled || attempt.is_sample || dry_runs_.is_waiting())) dry_runs_.accepted(call, *known);
    if (!captures_.any()) return;
    captures_.call_succeeded(attempt.name);
    const auto registration = attempt.capture == 0 ? inventory_.registry().find(call.handle) : std::nullopt;
    if (registration) captures_.launched_outside(call, registration->state->symbol);
}

void Watch::survey(const LaunchCall& call, const KnownKernel& known) {
    const auto registration = inventory_.registry().find(call.handle);
    if (!registration)
        return journal_.add_blind_spot("the driver would not name a kernel, so --stats and --also-on left it out");
    // The driver takes some nodes that it refuses later, with their graph.
    if (!known.envelope.holds(call.launch) &&
        refusing_stage({call.launch, known.kernel, *known.device}) != Stage::never)
        return;
    if (settings_.stats) stats_.accepted(call.launch, known, registration->state);
    if (!settings_.also_on.empty()) other_devices_.accepted(call, known, registration->state);
}

void Watch::node_returned(const LaunchCall& call, const Attempt& attempt, CudaError result) {
    if (result.code != CUDA_SUCCESS) return driver_refused(call, attempt, result);
    if (!attempt.prediction.is_good) judge_.accepted(call);
    const auto* known = inventory_.known(call.handle);
    if (known && surveys_) survey(call, *known);
    if (known && !known->is_settled && !breaks_a_rule({call.launch, known->kernel, *known->device}))
        dry_runs_.accepted(call, *known);
}

void Watch::driver_refused(const LaunchCall& call, const Attempt& attempt, CudaError error) {
    if (attempt.reported) return;
    // With any other code, the handle may be one that it is not safe to ask about.
    const auto registration =
        rules_can_cause(error) ? inventory_.identify(call.handle) : inventory_.registry().find(call.handle);
    launch_refused(call, registration ? registration->state->symbol : "", attempt, error);
}

void Watch::launch_refused(const LaunchCall& call, const std::string& symbol, const Attempt& attempt, CudaError error,
                           const void* stub) {
    journal_.counts().add(&Totals::refused);
    if (is_process_wide(attempt.name, error)) return;
    if (is_capture_error(error) && captures_.call_failed(attempt.name, error)) return;
    if (is_image_error(error) && stub) {
        loads_.runtime_refused(stub, symbol, call.launch, error);
    } else if (is_image_error(error)) {
        loads_.report({inventory_.registry().image_of(call.handle), symbol, error}, call.launch);
    } else if (!handles_can_cause(error) || !handles_.explain_refusal(call, error)) {
        judge_.refused(call, symbol, attempt.prediction, error);
    }
    captures_.call_failed(attempt.name, error);
}

std::string Watch::symbol_of_stub(const void* stub) {
    if (const auto registration = inventory_.registry().find(stub)) return registration->state->symbol;
    std::unique_lock lock{mutex_};
    if (const auto found = stub_symbols_.find(stub); found != stub_symbols_.end()) return found->second;
    lock.unlock();
    return reporter_.sites().symbol_at(stub);
}

void Watch::stub_resolved(const void* stub, const void* handle) {
    const auto registration = inventory_.registry().find(handle);
    const std::scoped_lock lock{mutex_};
    if (registration) stub_symbols_[stub] = registration->state->symbol;
}

void Watch::runtime_refused(const RuntimeRefusal& refusal) {
    const auto symbol = symbol_of_stub(refusal.stub);
    const LaunchCall call{inventory_.registry().latest(symbol), refusal.launch, refusal.stream};
    launch_refused(call, symbol, {"a launch"}, {refusal.code, true}, refusal.stub);
}

void Watch::last_error_read(const LastError& last, CudaError error) {
    if (!last.launched_since || is_fatal(error) || error.code == error::not_ready) return;
    auto finding =
        stale_error(error, last.code == error.code ? std::optional{last.source} : std::nullopt, reporter_.locate());
    finding.kernel = demangled(symbol_of_stub(last.launched_since));
    reporter_.report_here(finding);
}

void Watch::graph_built(CUgraphExec executable, CUgraph graph) {
    judge_.graph_judged(graph, {});
    graphs_.built(executable, graph);
}

void Watch::graph_refused(std::string_view name, CUgraph graph, GraphCall call, CudaError error) {
    if (is_process_wide(name, error) || judge_.graph_judged(graph, error) || call == GraphCall::update) return;
    std::vector findings{unexplained_refusal(error)};
    findings.front().message.insert(0, "a graph could not be instantiated: ");
    add_result(findings, error);
    reporter_.report(findings, capture_trace());
}

bool Watch::is_captured(CUstream stream) { return captures_.any() && is_capturing(*inventory_.driver(), stream); }

void Watch::stream_ends(CUstream stream) {
    if (!is_created_stream(stream) || handles_.check_before(stream)) return;
    captures_.forget(stream);
    markers_.stream_destroyed(stream);
    inventory_.streams().destroyed(stream, reporter_.tracer().here());
}

void Watch::driver_starts() {
    // `run` has done so already, before the program had threads.
    if (settings_.faults == Faults::dump && settings_.run.empty() && !handles_.start()) arm_core_dump(".");
}

void Watch::catch_up(const void* context) {
    dry_runs_.flush();
    if (faults_.logs().any() && !captures_.any()) faults_.look_for_fault(context);
}

void Watch::work_ends(const void* context) {
    catch_up(context);
    if (settings_.faults != Faults::dump || !faults_.logs().any()) return;
    await_core_dump(settings_.run.empty() ? "." : std::filesystem::path{settings_.run}.parent_path());
}

void Watch::context_ended(const void* context) {
    captures_.context_ended(context);
    markers_.context_ended(context);
    inventory_.context_ended(context, reporter_.tracer().here());
}

}  // namespace launchcheck
