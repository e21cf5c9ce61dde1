#include "runtime/streams/streams.h"

#include "model/text.h"

namespace launchcheck {

std::string to_text(StreamKey stream) {
    if (stream.is_created()) return format("stream {}", stream.stream);
    return stream.stream ? "a per-thread default stream" : "the legacy default stream";
}

[[gnu::hot]] const Gone* Streams::gone(Handle stream) const { return gone_.find(stream); }

void Streams::created(Handle stream, Handle context) {
    const std::scoped_lock lock{mutex_};
    gone_.erase(stream);
    contexts_[stream] = context;
}

void Streams::bury(Handle stream, Gone gone) { gone_.set(stream, &*endings_.insert(gone).first); }

void Streams::destroyed(Handle stream, const Trace* trace) {
    const std::scoped_lock lock{mutex_};
    bury(stream, {false, trace});
}

void Streams::context_ended(Handle context, const Trace* trace) {
    const std::scoped_lock lock{mutex_};
    for (const auto& [stream, its_context] : contexts_) {
        if (its_context == context && !gone(stream)) bury(stream, {true, trace});
    }
}

Streams::Handle Streams::context_of(StreamKey stream) const {
    if (!stream.is_created()) return stream.context;
    const std::scoped_lock lock{mutex_};
    const auto found = contexts_.find(stream.stream);
    return found == contexts_.end() ? nullptr : found->second;
}

}  // namespace launchcheck
