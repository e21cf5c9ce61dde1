#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/kernel.h"
#include "model/launch.h"
#include "runtime/sampler.h"
#include "runtime/streams/streams.h"

namespace launchcheck {

// Under --faults mark: the GPU writes a sequence's `number` to its `slot` when the sequence comes to this launch.
struct Marker {
    const volatile std::uint32_t* slot = nullptr;
    std::uint32_t number = 0;
    std::uint32_t ordinal = 0;  // Among the sequence's launches, from 1.
};

// What --faults mark adds to a launch.
struct Marking {
    Marker marker;
    const Trace* trace = nullptr;
};

struct LoggedLaunch {
    const void* handle = nullptr;    // A kernel's, or an executable graph's.
    const Kernel* kernel = nullptr;  // Null for a graph.
    StreamKey stream;
    Moment moment = 0;
    Launch launch;  // Its grid, block and shared memory.
    Marking marking;
    std::string arguments;  // Empty if later ones have taken their room.
};

// One thread's latest launches. That thread writes with no lock, and any thread may read.
class LaunchLog {
public:
    // The driver lets about 1,024 launches wait on a stream, and a fault can take that long to surface.
    static constexpr std::size_t capacity = 8192;
    static constexpr std::size_t kept_bytes = 256;  // Of each launch's arguments.

    // For the next launch, whose writes would otherwise wait for memory.
    [[gnu::always_inline]] void prefetch() const {
        __builtin_prefetch(&entries_[(count_.load(std::memory_order_relaxed) + 1) % capacity], 1);
        __builtin_prefetch(&bytes_[bytes_written_.load(std::memory_order_relaxed) % byte_capacity + 64], 1);
    }

    // Where the next launch's arguments go.
    [[gnu::always_inline]] std::span<char, kept_bytes> room() {
        return std::span<char, kept_bytes>{&bytes_[bytes_written_.load(std::memory_order_relaxed) % byte_capacity],
                                           kept_bytes};
    }

    // For the next launch. Either all launches of a log are marked, or none.
    void mark(const Marking& marking) {
        is_marked_.store(true, std::memory_order_relaxed);
        markings_[count_.load(std::memory_order_relaxed) % capacity] = marking;
    }

    // Only for a launch that the driver has accepted, whose block is small enough to be packed.
    [[gnu::always_inline]] void append(const void* handle, const Kernel* kernel, StreamKey stream, Moment moment,
                                       const Launch& launch, std::uint32_t argument_bytes) {
        const auto count = count_.load(std::memory_order_relaxed);
        const auto end = bytes_written_.load(std::memory_order_relaxed) + argument_bytes;
        const auto block = (launch.block.z << side_bits | launch.block.y) << side_bits | launch.block.x;
        entries_[count % capacity] = {handle, kernel, stream, moment, launch.grid, block, launch.granted_shared(), end};
        bytes_written_.store(end, std::memory_order_relaxed);
        count_.store(count + 1, std::memory_order_release);
    }

    std::uint64_t count() const { return count_.load(std::memory_order_relaxed); }

    ThreadSamples samples;

    struct Contents {
        std::vector<LoggedLaunch> launches;  // Oldest first.
        bool is_complete = true;
    };
    Contents contents() const;

    // `visit` returns whether to go on. False if it asked for a launch that is no longer kept.
    using Visit = std::function<bool(const LoggedLaunch&)>;
    bool newest_first(const Visit& visit) const;

private:
    static constexpr std::size_t byte_capacity = 1 << 20;
    static constexpr unsigned side_bits = 12;

    // A launch is slower for each cache line that it touches, so an entry fills exactly one.
    struct alignas(64) Entry {
        const void* handle;
        const Kernel* kernel;
        StreamKey stream;
        Moment moment;
        Dim3 grid;
        std::uint32_t block;
        std::uint32_t shared;
        std::uint32_t arguments_end;  // A launch's arguments begin where those of the launch before end.
    };
    static_assert(sizeof(Entry) == 64);

    struct Free {
        void operator()(void* memory) const { std::free(memory); }
    };

    // Pages cost nothing until they are touched, so a thread that launches little needs little.
    template <class Value>
    static std::unique_ptr<Value[], Free> uninitialised(std::size_t count) {
        auto* const memory = std::aligned_alloc(alignof(Entry), count * sizeof(Value));
        if (!memory) throw std::bad_alloc{};
        return std::unique_ptr<Value[], Free>{static_cast<Value*>(memory)};
    }

    alignas(64) std::atomic<std::uint64_t> count_ = 0;
    std::atomic<std::uint32_t> bytes_written_ = 0;  // This count wraps round.
    std::atomic<bool> is_marked_ = false;
    std::unique_ptr<Entry[], Free> entries_ = uninitialised<Entry>(capacity);
    std::unique_ptr<char[], Free> bytes_ = uninitialised<char>(byte_capacity + kept_bytes);
    std::unique_ptr<Marking[], Free> markings_ = uninitialised<Marking>(capacity);
};

// The logs of all threads. One whose thread has ended goes on under the next new thread.
class LaunchLogs {
public:
    LaunchLog& take();
    void give_back(LaunchLog& log);
    bool any() const;
    // The sum of one of the threads' counters.
    Repeats repeats_of(std::uint16_t counter) const;
    std::vector<LaunchLog::Contents> contents() const;
    // One thread's log after the other. `visit` returns whether to go on in that thread.
    bool newest_first(const LaunchLog::Visit& visit) const;

private:
    mutable std::mutex mutex_;  // Guards the two lists, but not the logs in them.
    std::deque<LaunchLog> logs_;
    std::vector<LaunchLog*> idle_;
};

}  // namespace launchcheck
