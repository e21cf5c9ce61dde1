#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "model/call_facts.h"
#include "runtime/handle_table.h"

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

// A stream that the program created goes by its handle alone. A default stream goes by its context and, if it is a
// per-thread one, by a value that stands for its thread.
struct StreamKey {
    const void* context = nullptr;
    const void* stream = nullptr;

    bool is_created() const { return !context && stream; }
    bool is_legacy() const { return !stream; }
    auto operator<=>(const StreamKey&) const = default;
};

std::string to_text(StreamKey stream);

// The lives of streams, and how far the work on each is known to have come.
class Streams {
public:
    using Handle = const void*;

    // Takes no lock.
    const Gone* gone(Handle stream) const { return gone_.find(stream); }

    void created(Handle stream, Handle context, Moment at);
    void destroyed(Handle stream, const Trace* trace);
    void context_ended(Handle context, Moment at, const Trace* trace);

    // The work that was launched before `until` has finished.
    void finished(StreamKey stream, Moment until);
    void context_finished(Handle context, Moment until);

    void event_recorded(Handle event, StreamKey stream, Moment at);
    void event_forgotten(Handle event);

    // Another thread may have recorded it again since the wait `began`.
    void event_finished(Handle event, Moment began);

    bool is_finished(StreamKey stream, Moment launched) const;

    // Null if its creation was not seen.
    Handle context_of(StreamKey stream) const;

private:
    // The driver hands a handle out again while the work of its last stream may still run, so each life stands apart.
    struct Life {
        Handle context = nullptr;
        Moment born = 0;
        Moment finished_until = 0;
    };

    void finish(StreamKey stream, Moment until);
    void bury(Handle stream, Gone gone);

    HandleTable<Gone> gone_;
    mutable std::mutex mutex_;  // Guards the rest.
    std::set<Gone> endings_;
    std::map<StreamKey, std::deque<Life>> lives_;  // The newest first.
    std::map<Handle, Moment> contexts_finished_until_;
    std::unordered_map<Handle, std::pair<StreamKey, Moment>> events_;
};

}  // namespace launchcheck
