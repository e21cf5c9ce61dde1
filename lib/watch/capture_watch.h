#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "errors/errors.h"
#include "model/call_facts.h"
#include "watch/inventory.h"
#include "watch/reporter.h"

namespace launchcheck {

// The stream captures that are open, and the calls that break or escape them.
class CaptureWatch {
public:
    CaptureWatch(Inventory& inventory, Reporter& reporter) : inventory_{inventory}, reporter_{reporter} {}

    struct Capture {
        CUstream stream = nullptr;
        std::thread::id thread;
        std::uint64_t id = 0;
        bool into_own_graph =
            true;  // The graph that a program supplies may be a body, which takes only some kinds of node.
        const Trace* began_at = nullptr;
        PastCall last_good;
        std::optional<PastCall> first_bad;
        bool reported = false;
    };

    bool any() const { return count_.load(std::memory_order_relaxed) != 0; }

    void began(std::string_view call, CUstream stream, bool into_own_graph);

    // For before the call that ends or destroys it.
    std::optional<Capture> forget(CUstream stream);
    void context_ended(const void* context);

    // These are true if a broken capture is why the call failed.
    bool end_failed(std::string_view call, Capture capture, CudaError error);
    bool call_failed(std::string_view call, CudaError error);

    void call_succeeded(std::string_view call);
    void launched_outside(const LaunchCall& call, const std::string& symbol);

    bool is_into_own_graph(std::uint64_t id) const;

private:
    std::optional<CUstreamCaptureStatus> status_of(const Capture& capture);
    void report_broken(Capture& capture, std::string_view call, CudaError error);

    Inventory& inventory_;
    Reporter& reporter_;
    std::atomic<std::size_t> count_ = 0;
    mutable std::mutex mutex_;
    std::vector<Capture> open_;
};

}  // namespace launchcheck
