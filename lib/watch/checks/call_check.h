#pragma once

#include "watch/step.h"

namespace launchcheck {

// Notes what went wrong in calls other than launches.
struct CallCheck : Step {
    void on(const event::CallFailed& failed) const;
    void on(const event::TensorMapRefused& refused) const;
    void on(const event::HostFaulted& faulted) const;
    void on(const event::StackLimitRefused& refused) const;
    void on(const event::LastErrorRead& read) const;
    void on(const event::Unwatched& unwatched) const { journal.add_blind_spot(unwatched.why); }
};

}  // namespace launchcheck
