#include "intercept/launch_hooks.h"

namespace launchcheck::hook {

CUresult launched_slowly(std::string_view name, LaunchCall call, std::uintptr_t depth, const PassOnLaunch& pass_on) {
    auto* const log = log_for_new_call();
    if (!log) return pass_on(nullptr);
    if (auto& scope = this_thread.scope; scope.depth > 0) {
        scope.reached_driver = true;
        if (static_cast<std::uint32_t>(scope.shared) == call.launch.shared) call.launch.shared = scope.shared;
    }
    log->count(&Totals::launches);
    event::Attempt attempt{name, call, site_here(call.handle, depth)};
    const bool is_explained = emit(event::Launching{attempt});
    auto& stand_in = attempt.stand_in;
    if (stand_in && into_driver([&] { return pass_on(&*stand_in); }) != CUDA_SUCCESS) stand_in.reset();
    const auto result =
        stand_in ? CUDA_SUCCESS : blocking_call([&] { return into_driver([&] { return pass_on(nullptr); }); });
    if (result == CUDA_SUCCESS) {
        emit(event::LaunchAccepted{{attempt, *log}});
    } else if (!is_explained) {
        emit(event::LaunchRefused{{name, {result}}, attempt});
    }
    return result;
}

void forget_events_of(const CUlaunchConfig& config) {
    for (const auto& [id, padding, value] : std::span{config.attrs, config.numAttrs}) {
        if (id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) forget_event(value.programmaticEvent.event);
        if (id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT) forget_event(value.launchCompletionEvent.event);
    }
}

void refused_unforeseen(std::string_view name, const LaunchCall& call, const KnownKernel* known, CUresult result) {
    event::Attempt attempt{.name = name, .call = call, .known = known, .is_predicted_good = true};
    emit(event::LaunchRefused{{name, {result}}, attempt});
}

[[gnu::hot]] void log_sampled(const LaunchCall& call, const KnownKernel& known, const Trace* trace) {
    auto* const log = ready_log();
    if (!log) return;
    auto* const sampler = known.policy.call_sampler;
    if (sampler && sampler->asks(call, known.kernel, log->launches_asked_about)) {
        emit(event::LaunchSampled{call, known, trace, *log});
    } else {
        log->append_launch(call, &known, the_analyser.load()->state().key_of(call.stream), trace);
    }
}

}  // namespace launchcheck::hook
