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

// Work on the legacy stream waits for all blocking streams, and they wait for it.
StreamOrder::Timeline& StreamOrder::enter(StreamKey stream, Moment now) {
    if (stream.is_legacy()) {
        legacy_.past.add(blocking_waits_);
        legacy_.past.of_blocking = now;
        return legacy_;
    }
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

const StreamOrder::Recorded* StreamOrder::recorded(Handle event, Moment began) const {
    const auto found = events_.find(event);
    return found == events_.end() || found->second.at > began ? nullptr : &found->second;
}

void StreamOrder::add_wait(Timeline& timeline, const Past& awaited) {
    timeline.past.add(awaited);
    if (timeline.is_blocking) blocking_waits_.add(awaited);
}

// A wait that we did not follow may have been for any work.
void StreamOrder::learn(const Past& done, Moment now) {
    raise_to(host_.of_all, done.unseen_wait > idle_ ? now + 1 : done.of_all);
    raise_to(host_.of_blocking, done.of_blocking);
    for (const auto& [timeline, until] : done.of_timelines) raise_to(timeline->reached, until);
}

void StreamOrder::finish(Position until) {
    auto& lives = timelines_[until.stream].lives;
    if (lives.empty()) lives.push_back({until.stream.context});
    const auto later = std::ranges::upper_bound(lives, until.moment, {}, &Life::born);
    if (later != lives.begin()) raise_to(std::prev(later)->finished, until.moment);
}

void StreamOrder::create(const Ordering& call, Moment now) {
    constexpr std::size_t most_lives = 256;
    auto& timeline = timelines_[call.stream];
    timeline = {call.kind == Ordering::Kind::blocking_stream_created, now, {}, std::move(timeline.lives)};
    if (timeline.lives.size() == most_lives) timeline.lives.erase(timeline.lives.begin());
    timeline.lives.push_back({call.object, now});
}

void StreamOrder::record(const Ordering& call, Moment now) {
    auto& timeline = enter(call.stream, now);
    auto& [sure, at, past] = events_[call.object];
    sure = {call.stream, call.began};
    at = now;
    past = timeline.past;
    past.add(timeline, now);
}

// This comes after the use's own work has been given to the stream, which may have the same moment.
void StreamOrder::use_object(const Ordering& call, Moment now) {
    auto& timeline = enter(call.stream, now);
    auto& last_use = last_uses_[call.object];
    add_wait(timeline, last_use);
    last_use = timeline.past;
    last_use.add(timeline, now + 1);
}

// So may this.
void StreamOrder::signal(StreamKey stream, Moment now) {
    auto& timeline = enter(stream, now);
    learn(timeline.past, now);
    raise_to(timeline.reached, now + 1);
}

void StreamOrder::await_stream(const Ordering& call, Moment now) {
    finish({call.stream, call.began});
    auto& timeline = enter(call.stream, now);
    learn(timeline.past, now);
    raise_to(timeline.reached, call.began);
    if (timeline.past.unseen_wait < call.began) timeline.past.unseen_wait = 0;
}

void StreamOrder::await_event(const Ordering& call, Moment now) {
    const auto* event = recorded(call.object, call.began);
    if (!event) return raise_to(host_.of_all, now);
    finish(event->sure);
    learn(event->past, now);
}

void StreamOrder::add_work(Position work) {
    const std::scoped_lock lock{mutex_};
    const auto* timeline = &enter(work.stream, work.moment);
    if (!first_with_work_) first_with_work_ = timeline;
    if (timeline != first_with_work_) has_several_ = true;
}

void StreamOrder::add(const Ordering& call, Moment now) {
    using enum Ordering::Kind;
    const std::scoped_lock lock{mutex_};
    switch (call.kind) {
        case blocking_stream_created:
        case other_stream_created:
            return create(call, now);
        case event_recorded:
            return record(call, now);
        case event_forgotten:
            events_.erase(call.object);
            return;
        case events_forgotten:
            events_ = {};
            return;
        case waits_for_event: {
            const auto* event = recorded(call.object, now);
            const Past anything{.of_all = now};
            return add_wait(enter(call.stream, now), event ? event->past : anything);
        }
        case object_used:
            return use_object(call, now);
        case object_ended:
            last_uses_.erase(call.object);
            return;
        case signals:
            return signal(call.stream, now);
        case signals_or_waits:
            signal(call.stream, now);
            return add_wait(enter(call.stream, now), {.unseen_wait = now});
        case all_streams_wait:
            return raise_to(host_.of_all, call.began);
        case stream_awaited:
            return await_stream(call, now);
        case event_awaited:
            return await_event(call, now);
        case only_context_awaited:
            raise_to(idle_, call.began);
            [[fallthrough]];
        case context_awaited:
            raise_to(contexts_finished_[call.object], call.began);
            return raise_to(host_.of_all, call.began);
        case stream_seen_idle:
            return finish({call.stream, call.began});
    }
}

bool StreamOrder::is_finished(Position work) const {
    const std::scoped_lock lock{mutex_};
    Life life{work.stream.context};
    if (const auto found = timelines_.find(work.stream); found != timelines_.end() && !found->second.lives.empty()) {
        const auto& lives = found->second.lives;
        const auto later = std::ranges::upper_bound(lives, work.moment, {}, &Life::born);
        life = later == lives.begin() ? Life{lives.front().context} : *std::prev(later);
    }
    const auto context = contexts_finished_.find(life.context);
    return work.moment < life.finished || (context != contexts_finished_.end() && work.moment < context->second);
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
