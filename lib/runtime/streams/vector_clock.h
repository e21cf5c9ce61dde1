// Which work on streams is sure to be done before which, as vector clocks.
//
// All work has a moment, from the one counter of the process. Each stream has a timeline, whose `past` says, for each
// other stream, up to which moment that stream's work comes before this stream's next. An event keeps a copy of its
// stream's past, and a stream that waits for the event adds that copy to its own. The host has a past too: what it has
// waited for comes before all later work, on any stream. Two pieces of work can race only if the later one's past, and
// the host's, both lack the earlier one.
//
// A past keeps two summaries beside its list, so that the usual cases need no entry: a moment for all streams, and one
// for all blocking streams, which the legacy default stream waits for. A launch on the fast path changes no past. It
// only sets a flag in the Clock, which the next call here takes up.
//
// In any doubt two pieces of work count as ordered. A race can be missed that way, but none is made up. So the legacy
// default streams of all contexts are one stream here, and a wait that we cannot follow may be for any work.
#pragma once

#include <atomic>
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

class StreamOrder {
public:
    using Handle = const void*;

    // A past names so many streams, which bounds the cost of a wait. For any further one, all work up to that stream's
    // moment counts as ordered.
    static constexpr std::size_t most_streams_named = 32;

    explicit StreamOrder(Clock& clock) : clock_{clock} {}

    // Whether there is any stream but the legacy one. Takes no lock.
    bool has_several() const { return has_several_.load(std::memory_order_relaxed); }

    void created(StreamKey stream, bool is_blocking);
    Position work_on(StreamKey stream);
    // Counts a copy or a set. True if only the legacy stream has been in use for many of them.
    bool is_calm_at_transfer();

    void event_recorded(Handle event, StreamKey stream);
    void event_forgotten(Handle event);
    // Any event may have been recorded anew.
    void events_forgotten();

    void waits_for(StreamKey stream, Handle event);
    // The uses of some objects are in order with each other, on whatever streams: an executable graph's, for example.
    void object_used(Handle object, StreamKey stream);
    void object_ended(Handle object);

    // The stream waits for a value in memory, or for the host. So it may wait for work that is not even given yet.
    void waits_unseen(StreamKey stream);

    // The host knows that this is done, and so it comes before all work that is given from now on. `began` is the
    // moment before the host's wait.
    void stream_reached(StreamKey stream, Moment began);
    void event_reached(Handle event, Moment began);
    void all_reached(Moment began, bool is_every_context);
    // The host may come to know, at a time that we do not see, that the stream has come this far.
    void stream_signals(StreamKey stream);

    // False while the stream may be waiting for something that we do not follow.
    bool is_followed(StreamKey stream) const;

    // Whether the host has waited for the work, or may have.
    bool is_done(Position work) const;

    // Whether the work comes before the latest work on `later`, or may.
    bool is_before(Position earlier, StreamKey later) const { return order_of(earlier, later) != Order::none; }

    enum class Order : std::uint8_t { none, by_unseen_wait, known };
    Order order_of(Position earlier, StreamKey later) const;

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
    struct Timeline {
        bool is_blocking = true;
        Moment reached = 0;  // The host knows that all earlier work is done. It starts at the stream's creation.
        Past past;
    };
    struct Recorded {
        Moment at = 0;
        Past past;
    };

    Timeline& enter(StreamKey stream, Moment now);
    const Timeline* find(StreamKey stream) const;
    const Past* past_of(Handle event, Moment began) const;
    bool is_known_to_host(const Timeline& timeline, Moment work) const {
        return work < timeline.reached || host_.holds(timeline, work);
    }
    void add_wait(Timeline& timeline, const Past& awaited);
    void learn(const Past& done);

    Clock& clock_;
    std::atomic<bool> has_several_ = false;
    mutable std::mutex mutex_;  // Guards the rest.
    std::uint64_t calm_transfers_ = 0;
    Timeline legacy_;
    std::map<StreamKey, Timeline> timelines_;
    Past blocking_waits_;  // What any blocking stream has waited for.
    Past host_;            // What the host knows of each stream is in its timeline's `reached`.
    Moment idle_ = 0;      // No wait that began before this still holds up a stream.
    std::unordered_map<Handle, Recorded> events_;
    std::unordered_map<Handle, Past> last_uses_;
};

}  // namespace launchcheck
