#include "watch/checks/fork_check.h"

#include "rules/handles.h"

namespace launchcheck {

bool ForkCheck::on(const event::Failure& failure) {
    if (!state.parents_start || failure.error.code != error::not_initialized) return false;
    const std::scoped_lock lock{mutex_};
    if (!reported_.empty()) {
        journal.add(reported_);
    } else if (!is_exiting(capture_trace())) {  // A child that only tears down its parent's objects has lost nothing.
        auto finding = forked_process(failure.name, state.parents_start, reporter.locate());
        finding.cuda_error = error_name(failure.error);
        reported_ = reporter.report({finding});
    }
    return true;
}

}  // namespace launchcheck
