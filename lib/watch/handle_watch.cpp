#include "watch/handle_watch.h"

#include <vector>

#include "check/check.h"
#include "model/symbol.h"
#include "rules/handles.h"

namespace launchcheck {

bool HandleWatch::initialised() { return !start_ && !start_.exchange(reporter_.tracer().here()); }

bool HandleWatch::report(const LaunchCall& call, HandleFacts facts, std::optional<CudaError> error) {
    auto registration = inventory_.registry().find(call.handle);
    if (const auto unloaded = inventory_.registry().find_unloaded(call.handle)) {
        registration = unloaded->registration;
        // The driver answers an unloaded CUfunction with an error, which is worth waiting for.
        if (error || registration->kind == HandleKind::kernel) facts.function_gone = unloaded->gone;
    }
    if (const auto* gone = inventory_.streams().gone(call.stream)) facts.stream_gone = *gone;
    if (registration) {
        facts.function_context = inventory_.contexts().facts(registration->context);
        facts.loaded_at = registration->loaded_at;
    }
    const auto finding = handle_finding(facts, error, reporter_.locate());
    if (!finding) return false;
    std::vector findings{*finding};
    if (registration) findings.front().kernel = demangled(registration->state->symbol);
    findings.front().launch = call.launch;
    if (error) add_result(findings, *error);
    reporter_.report(findings, capture_trace());
    return true;
}

bool HandleWatch::check_before(const LaunchCall& call) { return report(call, {}, {}); }

bool HandleWatch::check_before(CUstream stream) {
    const auto* gone = inventory_.streams().gone(stream);
    const auto finding = gone ? handle_finding({.stream_gone = *gone}, {}, reporter_.locate()) : std::nullopt;
    // Objects that outlive a reset of the device are destroyed at exit, often after the driver has stopped listening.
    if (finding && !(gone->with_its_context && is_exiting(capture_trace()))) reporter_.report_here(*finding);
    return finding.has_value();
}

bool HandleWatch::explain_refusal(const LaunchCall& call, CudaError error) {
    const auto& contexts = inventory_.contexts();
    const auto* current = inventory_.note_current_context();
    HandleFacts facts{.function_is_null = !call.handle && !error.from_runtime,
                      .current_context_gone = contexts.gone(current),
                      .current_context = contexts.facts(current)};
    if (is_created_stream(call.stream)) {
        // For a stream whose creation was not seen, the current context says nothing.
        facts.stream_context = contexts.facts(inventory_.streams().context_of({nullptr, call.stream}));
        if (!facts.stream_context && error.code == error::invalid_handle) facts.current_context.reset();
    }
    return report(call, facts, error);
}

bool HandleWatch::explain_fork(std::string_view call, CudaError error) {
    if (!parents_start_ || error.code != error::not_initialized) return false;
    const std::scoped_lock lock{mutex_};
    if (forked_) {
        reporter_.journal().add({*forked_});
    } else if (!is_exiting(capture_trace())) {  // A child that only tears down its parent's objects has lost nothing.
        auto finding = forked_process(call, parents_start_, reporter_.locate());
        finding.cuda_error = error_name(error);
        forked_ = reporter_.report_here(finding);
    }
    return true;
}

}  // namespace launchcheck
