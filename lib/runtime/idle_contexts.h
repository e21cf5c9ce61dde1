#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "runtime/check.h"

namespace launchcheck {

// The driver loads or patches a module only once the context's kernels have ended. One of them may wait for the very
// launch that we hold up, as a collective does. So we wait first, and give up after a while.
class IdleContexts {
public:
    explicit IdleContexts(const Check& check) : check_{check} {}

    bool becomes_idle(CUcontext context);

private:
    const Check& check_;
    std::atomic<bool> has_waited_in_vain_ = false;
    std::mutex mutex_;                        // Guards the next.
    std::map<CUcontext, Moment> idle_since_;  // All earlier launches have ended.
};

}  // namespace launchcheck
