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

private:
    std::atomic<Moment> now_ = 0;
};

}  // namespace launchcheck
