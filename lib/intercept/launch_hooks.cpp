#include "intercept/launch_hooks.h"

namespace launchcheck::hook {

CUresult launched_slowly(std::string_view name, LaunchCall call, const PassOnLaunch& pass_on) {
    auto* const current = this_thread.in_driver ? nullptr : analyser();
    if (!current) return pass_on(nullptr);
    if (auto& scope = this_thread.scope; scope.depth > 0) {
        scope.reached_driver = true;
        if (static_cast<std::uint32_t>(scope.shared) == call.launch.shared) call.launch.shared = scope.shared;
    }
    count(*current, &Totals::launches);
    event::Attempt attempt{name, call};
    const bool is_explained = emit(event::Launching{attempt});
    auto& stand_in = attempt.stand_in;
    if (stand_in && into_driver([&] { return pass_on(&*stand_in); }) != CUDA_SUCCESS) stand_in.reset();
    const auto result =
        stand_in ? CUDA_SUCCESS : blocking_call([&] { return into_driver([&] { return pass_on(nullptr); }); });
    if (result == CUDA_SUCCESS) {
        guarded([&](Analyser&) {
            event::LaunchAccepted accepted{{attempt, &log_of_this_thread(*current)}};
            current->see(accepted);
        });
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

void launched_anew(std::string_view name, const LaunchCall& call, const KnownKernel* known, Digest digest) {
    auto& current = *the_analyser.load();
    auto& log = *this_thread.log;
    const auto steering = current.state().steering_digest(call, *known, digest);
    if (log.samples.repeats_nearby(digest) || log.samples.repeats_nearby(steering)) {
        log.samples.count_checked(known->counter);
    } else if (log.samples.passes_over_again(steering, log.count())) {
        log.samples.count_passed_over(known->counter);
        count(current, &Totals::launches_passed_over);
    } else if (log.samples.offers(known->counter, log.count())) {
        const event::Attempt attempt{.name = name, .call = call, .known = known, .is_predicted_good = true};
        emit(event::LaunchNew{{.attempt = attempt, .log = &log, .digest = digest}});
    }
}

}  // namespace launchcheck::hook
