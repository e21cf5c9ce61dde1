#pragma once

#include <atomic>
#include <cstdint>

namespace launchcheck {

using Moment = std::uint64_t;

// Orders the calls of all threads. Other calls take a tick each. A launch only reads the clock, once it has returned,
// so it came before a call if its moment is less than the call's.
class alignas(64) Clock {
public:
    Moment now() const { return now_.load(std::memory_order_relaxed); }
    Moment tick() { return ++now_; }

    // A launch on the legacy default stream orders other streams. All that it can afford is to say so here, in the
    // cache line that it reads anyway.
    void note_legacy_launch() const {
        if (!has_legacy_launch_.load(std::memory_order_relaxed))
            has_legacy_launch_.store(true, std::memory_order_relaxed);
    }
    bool take_legacy_launch() {
        return has_legacy_launch_.load(std::memory_order_relaxed) && has_legacy_launch_.exchange(false);
    }

private:
    std::atomic<Moment> now_ = 0;
    mutable std::atomic<bool> has_legacy_launch_ = false;
};

}  // namespace launchcheck
