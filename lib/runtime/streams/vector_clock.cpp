#include "runtime/streams/vector_clock.h"

#include <algorithm>

namespace launchcheck {
namespace {

void raise_to(Moment& bound, Moment moment) { bound = std::max(bound, moment); }

}  // namespace

void StreamOrder::Past::add(Timeline& timeline, Moment until) {
    using Entry = decltype(of_timelines)::value_type;
    if (until <= std::max(of_all, timeline.reached)) return;
    if (const auto known = std::ranges::find(of_timelines, &timeline, &Entry::first); known != of_timelines.end())
        return raise_to(known->second, until);
    of_timelines.emplace_back(&timeline, until);
    if (of_timelines.size() <= most_streams_named) return;
    const auto oldest = std::ranges::min_element(of_timelines, {}, &Entry::second);
    if (oldest->second > oldest->first->reached) raise_to(of_all, oldest->second);
    of_timelines.erase(oldest);
}

void StreamOrder::Past::add(const Past& other) {
    raise_to(of_all, other.of_all);
    raise_to(of_blocking, other.of_blocking);
    raise_to(unseen_wait, other.unseen_wait);
    for (const auto& [timeline, until] : other.of_timelines) add(*timeline, until);
}

bool StreamOrder::Past::holds(const Timeline& timeline, Moment moment) const {
    return moment < of_all || (timeline.is_blocking && moment < of_blocking) ||
           std::ranges::any_of(of_timelines,
                               [&](const auto& each) { return each.first == &timeline && moment < each.second; });
}

// Work on the legacy stream waits for all blocking streams, and they wait for it. A launch on the fast path only
// leaves word of that with the clock.
StreamOrder::Timeline& StreamOrder::enter(StreamKey stream, Moment now) {
    if (clock_.take_launch(true) || stream.is_legacy()) {
        legacy_.past.add(blocking_waits_);
        legacy_.past.of_blocking = now;
    }
    if (stream.is_legacy()) return legacy_;
    has_several_.store(true, std::memory_order_relaxed);
    calm_transfers_ = 0;
    auto& timeline = timelines_[stream];
    if (timeline.is_blocking) {
        timeline.past.add(legacy_.past);
        timeline.past.add(legacy_, now);
    }
    return timeline;
}

const StreamOrder::Timeline* StreamOrder::find(StreamKey stream) const {
    if (stream.is_legacy()) return &legacy_;
    const auto found = timelines_.find(stream);
    return found == timelines_.end() ? nullptr : &found->second;
}

// Null for one that a graph, a launch or another process has recorded, or another thread since the wait began.
const StreamOrder::Past* StreamOrder::past_of(Handle event, Moment began) const {
    const auto found = events_.find(event);
    return found == events_.end() || found->second.at > began ? nullptr : &found->second.past;
}

void StreamOrder::add_wait(Timeline& timeline, const Past& awaited) {
    timeline.past.add(awaited);
    if (timeline.is_blocking) blocking_waits_.add(awaited);
}

// A wait that we did not follow may have been for any work.
void StreamOrder::learn(const Past& done) {
    raise_to(host_.of_all, done.unseen_wait > idle_ ? clock_.tick() : done.of_all);
    raise_to(host_.of_blocking, done.of_blocking);
    for (const auto& [timeline, until] : done.of_timelines) raise_to(timeline->reached, until);
}

void StreamOrder::created(StreamKey stream, bool is_blocking) {
    const std::scoped_lock lock{mutex_};
    has_several_.store(true, std::memory_order_relaxed);
    calm_transfers_ = 0;
    timelines_[stream] = {is_blocking, clock_.tick()};
}

Position StreamOrder::work_on(StreamKey stream) {
    const std::scoped_lock lock{mutex_};
    const auto now = clock_.tick();
    enter(stream, now);
    return {stream, now};
}

bool StreamOrder::is_calm_at_transfer() {
    constexpr std::uint64_t enough = 256;
    const std::scoped_lock lock{mutex_};
    if (clock_.take_launch(false)) calm_transfers_ = 0;
    return ++calm_transfers_ > enough;
}

void StreamOrder::event_recorded(Handle event, StreamKey stream) {
    const std::scoped_lock lock{mutex_};
    auto& [at, past] = events_[event];
    at = clock_.tick();
    auto& timeline = enter(stream, at);
    past = timeline.past;
    past.add(timeline, at);
}

void StreamOrder::event_forgotten(Handle event) {
    const std::scoped_lock lock{mutex_};
    events_.erase(event);
}

void StreamOrder::events_forgotten() {
    const std::scoped_lock lock{mutex_};
    events_ = {};
}

void StreamOrder::waits_for(StreamKey stream, Handle event) {
    const std::scoped_lock lock{mutex_};
    const auto now = clock_.tick();
    auto& timeline = enter(stream, now);
    const Past anything{.of_all = now};
    const auto* awaited = past_of(event, now);
    add_wait(timeline, awaited ? *awaited : anything);
}

// This comes after the use's own work has been given to the stream.
void StreamOrder::object_used(Handle object, StreamKey stream) {
    const std::scoped_lock lock{mutex_};
    const auto now = clock_.tick();
    auto& timeline = enter(stream, now);
    auto& last_use = last_uses_[object];
    add_wait(timeline, last_use);
    last_use = timeline.past;
    last_use.add(timeline, now);
}

void StreamOrder::object_ended(Handle object) {
    const std::scoped_lock lock{mutex_};
    last_uses_.erase(object);
}

void StreamOrder::waits_unseen(StreamKey stream) {
    const std::scoped_lock lock{mutex_};
    const auto now = clock_.tick();
    add_wait(enter(stream, now), {.unseen_wait = now});
}

void StreamOrder::stream_reached(StreamKey stream, Moment began) {
    const std::scoped_lock lock{mutex_};
    auto& timeline = enter(stream, clock_.tick());
    learn(timeline.past);
    raise_to(timeline.reached, began);
    if (timeline.past.unseen_wait < began) timeline.past.unseen_wait = 0;
}

void StreamOrder::event_reached(Handle event, Moment began) {
    const std::scoped_lock lock{mutex_};
    const auto* done = past_of(event, began);
    done ? learn(*done) : raise_to(host_.of_all, clock_.tick());
}

void StreamOrder::all_reached(Moment began, bool is_every_context) {
    const std::scoped_lock lock{mutex_};
    raise_to(host_.of_all, began);
    if (is_every_context) raise_to(idle_, began);
}

void StreamOrder::stream_signals(StreamKey stream) {
    const std::scoped_lock lock{mutex_};
    const auto now = clock_.tick();
    auto& timeline = enter(stream, now);
    learn(timeline.past);
    timeline.reached = now;
}

bool StreamOrder::is_followed(StreamKey stream) const {
    const std::scoped_lock lock{mutex_};
    const auto* timeline = find(stream);
    return timeline && timeline->past.unseen_wait <= idle_;
}

bool StreamOrder::is_done(Position work) const {
    const std::scoped_lock lock{mutex_};
    const auto* timeline = find(work.stream);
    return !timeline || is_known_to_host(*timeline, work.moment);
}

StreamOrder::Order StreamOrder::order_of(Position earlier, StreamKey later) const {
    const std::scoped_lock lock{mutex_};
    const auto* first = find(earlier.stream);
    const auto* second = find(later);
    if (!first || !second || first == second || is_known_to_host(*first, earlier.moment) ||
        second->past.holds(*first, earlier.moment))
        return Order::known;
    return std::max(first->past.unseen_wait, second->past.unseen_wait) > idle_ ? Order::by_unseen_wait : Order::none;
}

}  // namespace launchcheck
