#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "model/kernel.h"
#include "model/launch.h"
#include "model/site.h"
#include "state/clock.h"
#include "state/streams.h"

namespace launchcheck {

// Under --faults mark: the GPU writes a lane's `number` to its `slot` when the lane comes to this launch.
struct Marker {
    const volatile std::uint32_t* slot = nullptr;
    std::uint32_t number = 0;
    std::uint32_t ordinal = 0;  // Among the lane's launches, from 1.
};

struct LoggedLaunch {
    const void* handle = nullptr;    // A kernel's, or an executable graph's.
    const Kernel* kernel = nullptr;  // Null for a graph.
    StreamKey stream;
    Moment moment = 0;
    std::uint64_t arguments_at = 0;
    Launch launch;
    const Trace* trace = nullptr;  // Only under --faults mark.
    Marker marker;
    std::uint32_t argument_bytes = 0;
};

// One thread's latest launches. That thread writes with no lock, and any thread may read.
class LaunchLog {
public:
    // The driver lets about 1,024 launches wait on a stream, and a fault can take that long to surface.
    static constexpr std::size_t capacity = 8192;
    static constexpr std::size_t kept_bytes = 256;  // Of each launch's arguments.

    // `fill` gets the entry and the room for its arguments, and says how much of that it used.
    template <class Fill>
    [[gnu::always_inline]] void append(const Fill& fill) {
        const auto count = count_.load(std::memory_order_relaxed);
        const auto at = bytes_written_.load(std::memory_order_relaxed);
        auto& entry = entries_[count % capacity];
        entry.argument_bytes = fill(entry, std::span<char, kept_bytes>{&bytes_[at % byte_capacity], kept_bytes});
        entry.arguments_at = at;
        bytes_written_.store(at + entry.argument_bytes, std::memory_order_relaxed);
        count_.store(count + 1, std::memory_order_release);
    }

    // The next launch's writes would otherwise wait for memory.
    void prefetch() const {
        const auto* next = reinterpret_cast<const char*>(&entries_[count_.load(std::memory_order_relaxed) % capacity]);
        __builtin_prefetch(next + 64, 1);
        __builtin_prefetch(next + sizeof(LoggedLaunch), 1);
        __builtin_prefetch(&bytes_[bytes_written_.load(std::memory_order_relaxed) % byte_capacity + 64], 1);
    }

    struct Entry : LoggedLaunch {
        std::string arguments;  // Empty if later ones have taken their room.
    };
    struct Contents {
        std::vector<Entry> entries;  // Oldest first.
        bool is_complete = true;
    };
    Contents contents() const;

private:
    static constexpr std::size_t byte_capacity = 1 << 20;

    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };

    // Untouched pages cost nothing, so a thread that launches little needs little.
    template <class Value>
    static std::unique_ptr<Value[], Free> untouched(std::size_t count) {
        auto* const memory = std::calloc(count, sizeof(Value));
        if (!memory) throw std::bad_alloc{};
        return std::unique_ptr<Value[], Free>{static_cast<Value*>(memory)};
    }

    std::atomic<std::uint64_t> count_ = 0;
    std::atomic<std::uint64_t> bytes_written_ = 0;
    std::unique_ptr<LoggedLaunch[], Free> entries_ = untouched<LoggedLaunch>(capacity);
    std::unique_ptr<char[], Free> bytes_ = untouched<char>(byte_capacity + kept_bytes);
};

// The logs of all threads. One whose thread has ended goes on under the next new thread.
class LaunchLogs {
public:
    LaunchLog& take();
    void give_back(LaunchLog& log);
    bool any() const;
    std::vector<LaunchLog::Contents> contents() const;

private:
    mutable std::mutex mutex_;
    std::deque<LaunchLog> logs_;
    std::vector<LaunchLog*> idle_;
};

}  // namespace launchcheck
