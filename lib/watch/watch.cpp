#include "watch/watch.h"

namespace launchcheck {

// Opens the quick path for a kernel, once no check needs to see each of its launches.
void Watch::settle(const event::KernelAccepted& accepted) {
    const auto* handle = accepted.attempt.call.handle;
    const auto* published = state_.kernels.known(handle);
    if (!accepted.known || !published || published->is_settled) return;
    const auto record = accepted.record_in(state_);
    if (record && record->is_settled && record->launches_to_compare <= 0)
        state_.kernels.settle(handle, *record, *accepted.known);
}

}  // namespace launchcheck
