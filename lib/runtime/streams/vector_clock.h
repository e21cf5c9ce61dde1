// Which work on streams is done before which, as vector clocks.
//
// All work has a moment, from the one clock of the process. Each stream has a timeline, whose `past` says, for each
// other stream, up to which moment that stream's work comes before this stream's next. An event keeps a copy of its
// stream's past, and a stream that waits for the event adds that copy to its own. The host has a past too: what it has
// waited for comes before all later work, on any stream. Two pieces of work can race only if the later one's past, and
// the host's, both lack the earlier one.
//
// A past keeps two summaries beside its list, so that the usual cases need no entry: a moment for all streams, and one
// for all blocking streams, which the legacy default stream waits for.
//
// The clock answers two questions, and errs on a different side in each:
//
// - May this work come before that? In any doubt it may. A race can be missed that way, but none is made up. So the
//   legacy default streams of all contexts are one stream here, and a wait that we cannot follow may be for any work.
// - Has this work surely finished? In any doubt it has not, so it stays a suspect after a fault.
#pragma once

#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/streams/streams.h"

namespace launchcheck {

// Where a piece of work stands.
struct Position {
    StreamKey stream;
    Moment moment = 0;
};

// A call that changes the order of work. `began` is the moment before the call.
struct Ordering {
    enum class Kind : std::uint8_t {
        blocking_stream_created,  // The object is its context, as for the next.
        other_stream_created,
        event_recorded,
        event_forgotten,   // The event is destroyed, or recorded in a way that we do not follow.
        events_forgotten,  // Any event may have been recorded anew.
        waits_for_event,
        // The uses of some objects are in order with each other, on whatever streams: an executable graph's, for
        // example.
        object_used,
        object_ended,
        signals,  // The host may come to know, at a time that we do not see, that the stream has come this far.
        // The stream also waits for a value in memory, or for the host. So it may wait for work that is not given yet.
        signals_or_waits,
        all_streams_wait,
        stream_awaited,  // By the host, as are the next three.
        event_awaited,
        context_awaited,
        only_context_awaited,
        stream_seen_idle,  // By our own query, which orders none of the program's work.
    };

    Kind kind{};
    StreamKey stream;
    const void* object = nullptr;  // An event, a context or an executable graph.
    Moment began = 0;

    bool is_hosts_wait() const {
        using enum Kind;
        return kind == stream_awaited || kind == event_awaited || kind == context_awaited ||
               kind == only_context_awaited;
    }
};

class StreamOrder {
public:
    using Handle = const void*;

    // A past names so many streams, which bounds the cost of a wait. For any further one, all work up to that stream's
    // moment counts as ordered.
    static constexpr std::size_t most_streams_named = 32;

    void add_work(Position work);
    void add(const Ordering& call, Moment now);

    // Whether more than one stream has had work. It is only for the thread that adds.
    bool has_several() const { return has_several_; }
    // False while the stream may be waiting for something that we do not follow.
    bool is_followed(StreamKey stream) const;
    // Whether the host has waited for the work, or may have.
    bool is_done(Position work) const;
    // Whether the host has surely waited for it.
    bool is_finished(Position work) const;

    enum class Order : std::uint8_t { none, by_unseen_wait, known };
    // Whether the work comes before the latest work on `later`.
    Order order_of(Position earlier, StreamKey later) const;
    bool may_be_before(Position earlier, StreamKey later) const { return order_of(earlier, later) != Order::none; }

private:
    struct Timeline;

    // The work that comes before something. Each bound is a moment that the work is less than.
    struct Past {
        Moment of_all = 0;
        Moment of_blocking = 0;
        Moment unseen_wait = 0;
        std::vector<std::pair<Timeline*, Moment>> of_timelines;

        void add(Timeline& timeline, Moment until);
        void add(const Past& other);
        bool holds(const Timeline& timeline, Moment moment) const;
    };

    // The driver hands a handle out again while the work of its last stream may still run, so each life stands apart.
    struct Life {
        Handle context = nullptr;
        Moment born = 0;
        Moment finished = 0;  // All earlier work has surely finished.
    };

    struct Timeline {
        bool is_blocking = true;
        Moment reached = 0;  // The host may know that all earlier work is done. It starts at the stream's creation.
        Past past;
        std::vector<Life> lives;  // The oldest first.
    };

    struct Recorded {
        Position sure;  // The work on its stream that surely comes before it.
        Moment at = 0;
        Past past;
    };

    Timeline& enter(StreamKey stream, Moment now);
    const Timeline* find(StreamKey stream) const;
    // Null for an event that a graph, a launch or another process has recorded, or another thread since `began`.
    const Recorded* recorded(Handle event, Moment began) const;
    bool is_known_to_host(const Timeline& timeline, Moment work) const {
        return work < timeline.reached || host_.holds(timeline, work);
    }
    void create(const Ordering& call, Moment now);
    void record(const Ordering& call, Moment now);
    void use_object(const Ordering& call, Moment now);
    void signal(StreamKey stream, Moment now);
    void await_stream(const Ordering& call, Moment now);
    void await_event(const Ordering& call, Moment now);
    void add_wait(Timeline& timeline, const Past& awaited);
    void learn(const Past& done, Moment now);
    void finish(Position until);

    bool has_several_ = false;
    const Timeline* first_with_work_ = nullptr;

    mutable std::mutex mutex_;  // Guards the rest.
    Timeline legacy_;
    std::map<StreamKey, Timeline> timelines_;  // The entry of a context's legacy stream has only its life.
    Past blocking_waits_;                      // What any blocking stream has waited for.
    Past host_;                                // What the host knows of each stream is in its timeline's `reached`.
    Moment idle_ = 0;                          // No wait that began before this still holds up a stream.
    std::map<Handle, Moment> contexts_finished_;
    std::unordered_map<Handle, Recorded> events_;
    std::unordered_map<Handle, Past> last_uses_;
};

}  // namespace launchcheck
