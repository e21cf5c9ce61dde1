#include "intercept/launch_hooks.h"

namespace launchcheck::hook {

void returned(const LaunchCall& call, const Attempt& attempt, CUresult result) {
    guarded([&](Watch& watching) { watching.after_launch(call, attempt, {result}, log_of_this_thread(watching)); });
}

CUresult attempted(const LaunchCall& call, Attempt attempt, const std::function<CUresult()>& pass_on) {
    guarded([&](Watch& watching) { watching.before_launch(call, attempt); });
    const auto result = into_driver(pass_on);
    returned(call, attempt, result);
    return result;
}

}  // namespace launchcheck::hook
