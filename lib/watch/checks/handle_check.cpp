#include "watch/checks/handle_check.h"

#include <vector>

#include "rules/handles.h"

namespace launchcheck {

bool HandleCheck::explain(const LaunchCall& call, HandleFacts facts, std::optional<CudaError> error) const {
    auto registration = state.kernels.find(call.handle);
    if (const auto unloaded = state.kernels.find_unloaded(call.handle)) {
        registration = unloaded->registration;
        // The driver answers an unloaded CUfunction with an error, which is worth waiting for.
        if (error || registration->kind == HandleKind::kernel) facts.function_gone = unloaded->gone;
    }
    if (const auto* gone = state.streams.gone(call.stream)) facts.stream_gone = *gone;
    if (registration) {
        facts.function_context = state.contexts.facts(registration->context);
        facts.loaded_at = registration->loaded_at;
    }
    const auto finding = handle_finding(facts, error, reporter.locate());
    if (!finding) return false;
    std::vector findings{*finding};
    if (error) add_result(findings, *error);
    reporter.report(findings, {registration ? registration->kernel->symbol : "", call.launch});
    return true;
}

bool HandleCheck::on(const event::Launching& launching) const {
    const auto& attempt = launching.attempt;
    if (attempt.known && !state.is_destroyed(attempt.call.stream)) return false;
    const bool is_doomed = explain(attempt.call, {}, {});
    if (is_doomed) journal.counts().add(&Totals::refused);
    return is_doomed;
}

bool HandleCheck::on(const event::UsingStream& use) const {
    const auto* gone = state.streams.gone(use.stream);
    const auto finding = gone ? handle_finding({.stream_gone = *gone}, {}, reporter.locate()) : std::nullopt;
    // Objects that outlive a reset of the device are destroyed at exit, often after the driver has stopped listening.
    if (finding && !(gone->with_its_context && is_exiting(capture_trace()))) reporter.report({*finding});
    return finding.has_value();
}

bool HandleCheck::on(const event::LaunchRefused& refused) const {
    if (!handles_can_cause(refused.error)) return false;
    const auto& call = refused.attempt.call;
    HandleFacts facts{.function_is_null = !call.handle && !refused.error.from_runtime,
                      .current_context = state.current_context()};
    if (facts.current_context)
        facts.current_context_gone = state.contexts.gone(std::bit_cast<const void*>(facts.current_context->handle));
    if (is_created_stream(call.stream)) {
        // For a stream whose creation was not seen, the current context says nothing.
        facts.stream_context = state.contexts.facts(state.streams.context_of({nullptr, call.stream}));
        if (!facts.stream_context && refused.error.code == error::invalid_handle) facts.current_context.reset();
    }
    return explain(call, facts, refused.error);
}

}  // namespace launchcheck
