#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "callsite/tracer.h"
#include "driver/driver.h"
#include "model/call_facts.h"
#include "state/clock.h"

namespace launchcheck {

struct Capture {
    CUstream stream = nullptr;
    std::thread::id thread;
    std::uint64_t id = 0;  // The driver's.
    Moment born = 0;
    bool into_own_graph =
        true;  // The graph that a program supplies may be a body, which takes only some kinds of node.
    const Trace* began_at = nullptr;
    PastCall last_good;
    std::optional<PastCall> first_bad;  // The first call that succeeded although the capture was broken.

    bool is_mine() const { return thread == std::this_thread::get_id(); }
};

// The stream captures that are open.
class Captures {
public:
    // Takes no lock.
    bool any() const { return count_.load(std::memory_order_relaxed) != 0; }

    void began(const Capture& capture);
    void call_succeeded(std::string_view call, const Driver& driver, Tracer& tracer);

    // For before the call that ends or destroys it.
    std::optional<Capture> forget(CUstream stream);
    void forget_if(const std::function<bool(const Capture&)>& ends);

    // Those of which this thread can tell that they have the status.
    std::vector<Capture> with_status(CUstreamCaptureStatus status, const Driver& driver) const;
    bool is_into_own_graph(std::uint64_t id) const;

private:
    std::atomic<std::size_t> count_ = 0;
    mutable std::mutex mutex_;
    std::vector<Capture> open_;
};

}  // namespace launchcheck
