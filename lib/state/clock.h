#pragma once

#include <array>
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

    // A launch on the legacy default stream orders other streams, and one elsewhere may race with it. All that either
    // can afford is to say so here, in the cache line that it reads anyway.
    void note_launch(bool is_legacy) const {
        auto& flag = has_launch_[is_legacy ? 1 : 0];
        if (!flag.load(std::memory_order_relaxed)) flag.store(true, std::memory_order_relaxed);
    }
    bool take_launch(bool is_legacy) {
        auto& flag = has_launch_[is_legacy ? 1 : 0];
        return flag.load(std::memory_order_relaxed) && flag.exchange(false);
    }

private:
    std::atomic<Moment> now_ = 0;
    mutable std::array<std::atomic<bool>, 2> has_launch_{};
};

}  // namespace launchcheck
