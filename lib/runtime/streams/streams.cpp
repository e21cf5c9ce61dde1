#include "runtime/streams/streams.h"

#include <algorithm>

#include "model/text.h"

namespace launchcheck {

std::string to_text(StreamKey stream) {
    if (stream.is_created()) return format("stream {}", stream.stream);
    return stream.stream ? "a per-thread default stream" : "the legacy default stream";
}

void Streams::created(Handle stream, Handle context, Moment at) {
    constexpr std::size_t most_lives = 256;
    const std::scoped_lock lock{mutex_};
    gone_.erase(stream);
    auto& lives = lives_[{nullptr, stream}];
    lives.push_front({context, at});
    if (lives.size() > most_lives) lives.pop_back();
}

void Streams::bury(Handle stream, Gone gone) { gone_.set(stream, &*endings_.insert(gone).first); }

void Streams::destroyed(Handle stream, const Trace* trace) {
    const std::scoped_lock lock{mutex_};
    bury(stream, {false, trace});
}

void Streams::context_ended(Handle context, Moment at, const Trace* trace) {
    context_finished(context, at);
    const std::scoped_lock lock{mutex_};
    for (const auto& [key, lives] : lives_) {
        if (key.is_created() && lives.front().context == context && !gone(key.stream)) bury(key.stream, {true, trace});
    }
}

void Streams::finish(StreamKey stream, Moment until) {
    auto& lives = lives_[stream];
    if (lives.empty()) lives.push_front({stream.context});
    const auto life = std::ranges::find_if(lives, [&](const Life& each) { return each.born <= until; });
    if (life != lives.end()) life->finished_until = std::max(life->finished_until, until);
}

void Streams::finished(StreamKey stream, Moment until) {
    const std::scoped_lock lock{mutex_};
    finish(stream, until);
}

void Streams::context_finished(Handle context, Moment until) {
    const std::scoped_lock lock{mutex_};
    auto& known = contexts_finished_until_[context];
    known = std::max(known, until);
}

void Streams::event_recorded(Handle event, StreamKey stream, Moment at) {
    const std::scoped_lock lock{mutex_};
    events_[event] = {stream, at};
}

void Streams::event_forgotten(Handle event) {
    const std::scoped_lock lock{mutex_};
    events_.erase(event);
}

void Streams::event_finished(Handle event, Moment began) {
    const std::scoped_lock lock{mutex_};
    if (const auto found = events_.find(event); found != events_.end() && found->second.second < began)
        finish(found->second.first, found->second.second);
}

bool Streams::is_finished(StreamKey stream, Moment launched) const {
    const std::scoped_lock lock{mutex_};
    Life life{stream.context};
    if (const auto lives = lives_.find(stream); lives != lives_.end()) {
        const auto found = std::ranges::find_if(lives->second, [&](const Life& each) { return each.born <= launched; });
        life = found == lives->second.end() ? Life{lives->second.back().context} : *found;
    }
    const auto context = contexts_finished_until_.find(life.context);
    return launched < life.finished_until || (context != contexts_finished_until_.end() && launched < context->second);
}

Streams::Handle Streams::context_of(StreamKey stream) const {
    const std::scoped_lock lock{mutex_};
    const auto lives = lives_.find(stream);
    return lives == lives_.end() ? stream.context : lives->second.front().context;
}

}  // namespace launchcheck
