#include "runtime/idle_contexts.h"

#include <chrono>

#include "runtime/log/log_reader.h"
#include "runtime/pending_launches.h"

namespace launchcheck {

bool IdleContexts::becomes_idle(CUcontext context) {
    using namespace std::chrono_literals;
    const auto now = check_.state.clock.tick();
    check_.reader.catch_up();
    std::unique_lock lock{mutex_};
    const auto since = idle_since_[context];
    lock.unlock();
    const auto wait =
        wait_until_idle(check_.state, check_.reader.history(), context, has_waited_in_vain_ ? 0s : 3s, since);
    has_waited_in_vain_ = wait.is_still_running;
    lock.lock();
    if (!wait.is_still_running && !check_.state.captures.any()) idle_since_[context] = now;
    return !wait.is_still_running;
}

}  // namespace launchcheck
