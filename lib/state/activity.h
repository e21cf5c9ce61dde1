#pragma once

#include <atomic>
#include <cstdint>

namespace launchcheck {

// Whether the host is waiting for the GPU. It takes no lock, and knows nothing of the quick path.
class alignas(64) Activity {
public:
    struct Reading {
        int calls_open = 0;
        std::uint64_t returns = 0;
        std::uint64_t polls = 0;  // Answers of "not ready".
    };

    void call_begins() { ++calls_open_; }

    // True if this ends a stall.
    bool call_ends(bool is_not_ready) {
        ++(is_not_ready ? polls_ : returns_);
        --calls_open_;
        return !is_not_ready && is_stalled_;
    }

    Reading reading() const { return {calls_open_, returns_, polls_}; }
    bool is_stalled() const { return is_stalled_; }
    void set_stalled(bool is_stalled) { is_stalled_ = is_stalled; }

private:
    std::atomic<int> calls_open_ = 0;
    std::atomic<std::uint64_t> returns_ = 0;
    std::atomic<std::uint64_t> polls_ = 0;
    std::atomic<bool> is_stalled_ = false;
};

}  // namespace launchcheck
