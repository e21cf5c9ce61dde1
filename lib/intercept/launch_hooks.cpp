#include "intercept/launch_hooks.h"

namespace launchcheck::hook {
namespace {

void returned(const LaunchCall& call, const Attempt& attempt, CUresult result) {
    guarded([&](Watch& watching) { watching.after_launch(call, attempt, {result}, log_of_this_thread(watching)); });
}

}  // namespace

CUresult attempted(const LaunchCall& call, Attempt attempt, const std::function<CUresult()>& pass_on) {
    guarded([&](Watch& watching) { watching.before_launch(call, attempt); });
    const auto result = into_driver(pass_on);
    returned(call, attempt, result);
    return result;
}

CUresult launched_slowly(std::string_view name, LaunchCall call, const std::function<CUresult()>& pass_on) {
    auto* const current = this_thread.in_driver ? nullptr : watch();
    if (!current) return pass_on();
    if (auto& scope = this_thread.scope; scope.depth > 0) {
        scope.reached_driver = true;
        if (static_cast<std::uint32_t>(scope.shared) == call.launch.shared) call.launch.shared = scope.shared;
    }
    count(*current, &Totals::launches);
    return attempted(call,
                     {.name = name,
                      .prediction = current->predict(call),
                      .is_sample = this_thread.log && this_thread.log->is_sample_due()},
                     pass_on);
}

void refused_unforeseen(std::string_view name, const LaunchCall& call, const KnownKernel* known, CUresult result) {
    returned(call, {name, {known, true}}, result);
}

}  // namespace launchcheck::hook
