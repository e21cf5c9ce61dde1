// The driver layer for calls of which little but the result matters: copies, sets, waits and events.

#pragma once

#include <array>
#include <cstdint>
#include <tuple>

#include "intercept/call.h"

namespace launchcheck::hook {

// One that reaches a hook only to be passed on, or to be read as an address or a size. These calls take six at most,
// all in registers, so one signature serves them all.
using Word = std::uint64_t;
using WordCall = DriverCall<Word, Word, Word, Word, Word, Word>;

// In place of an argument's position.
inline constexpr int none = -1;
inline constexpr int default_stream = -2;

// `on_success` gives the event for a call that has succeeded.
template <class PassOn, class OnSuccess = std::nullptr_t>
CUresult watched(const event::Call& call, const PassOn& pass_on, const OnSuccess& on_success = nullptr) {
    auto* const current = this_thread.in_driver ? nullptr : analyser();
    if (!current) return pass_on();
    if (current->state().is_destroyed(call.stream)) emit(event::UsingStream{call.stream});
    const auto result = blocking_call(pass_on);
    if (result != CUDA_SUCCESS) {
        if (result != CUDA_ERROR_NOT_READY) emit(failure_of(call, result));
        return result;
    }
    if constexpr (!std::is_null_pointer_v<OnSuccess>) emit(on_success());
    if (current->state().captures.any()) emit(event::CallSucceeded{call.name});
    return result;
}

// What a call gives its stream to do. To signal is to let the host or another process see that the stream has come so
// far.
enum class Task : std::uint8_t { nothing, transfer, signal, signal_or_wait };

// The positions of a call's arguments, and what it does with them.
struct Shape {
    int stream = none;
    int to = none;
    int from = none;
    int count = none;
    int unit = 1;  // Bytes for each of `count`.
    bool to_device = false;
    bool from_device = false;
    bool is_noted = true;
    bool waits = false;          // For its stream.
    Task task = Task::transfer;  // With no `to`, it may write anywhere.
};

CUresult shaped_call(const Shape& shape, WordCall call, const std::array<Word, 6>& words);

template <Shape TheShape>
CUresult shaped(WordCall call, Word a, Word b, Word c, Word d, Word e, Word f) {
    static constexpr Shape shape = TheShape;
    return shaped_call(shape, call, {a, b, c, d, e, f});
}

enum class Way : std::uint8_t { any, to_device, to_host, on_device };

// A copy to the host has waited for its stream unless it is given one.
template <Way TheWay, int Stream = default_stream>
inline constexpr auto copy =
    shaped<Shape{Stream, 0, 1, 2, 1, TheWay == Way::to_device || TheWay == Way::on_device, TheWay >= Way::to_host, true,
                 TheWay == Way::to_host&& Stream == default_stream}>;
inline constexpr auto copy_between_peers = shaped<Shape{5, 0, 2, 4, 1, true, true}>;

template <int Unit, int Stream = default_stream>
inline constexpr auto set = shaped<Shape{Stream, 0, none, 2, Unit, true}>;
template <int Stream = default_stream>
inline constexpr auto transfer = shaped<Shape{Stream}>;
inline constexpr auto noted = shaped<Shape{.task = Task::nothing}>;
template <int Stream, Task TheTask = Task::nothing>
inline constexpr auto quiet = shaped<Shape{.stream = Stream, .is_noted = false, .task = TheTask}>;
inline constexpr auto wait_for_stream =
    shaped<Shape{.stream = 0, .is_noted = false, .waits = true, .task = Task::nothing}>;

// After the call has succeeded.
void transferred(event::Transferred transfer);

// These two take no stream.
CUresult copy_between_peers_at_once(WordCall call, Word to, Word to_context, Word from, Word from_context, Word size,
                                    Word f);
CUresult copy_3d_between_peers(WordCall call, Word copy, Word b, Word c, Word d, Word e, Word f);

// The arguments at these positions are those of event::ObjectUsed.
template <int Object, int Stream>
CUresult use_object(WordCall call, Word a, Word b, Word c, Word d, Word e, Word f) {
    const std::array words{a, b, c};
    event::ObjectUsed used{.stream = call.resolve(std::bit_cast<CUstream>(words[Stream]))};
    if constexpr (Object != none) used.object = std::bit_cast<const void*>(words[Object]);
    return watched(
        {call.name, used.stream}, [&] { return call(a, b, c, d, e, f); }, [&] { return used; });
}

// It may write values, and wait for some.
CUresult operate_on_memory(WordCall call, Word stream, Word b, Word c, Word d, Word e, Word f);

// It has too many arguments for `shaped`.
template <class... Arguments>
CUresult copy_batch(DriverCall<Arguments...> call, Arguments... arguments) {
    const auto stream = call.resolve(std::get<CUstream>(std::tuple{arguments...}));
    const auto result = watched({call.name, stream, true}, [&] { return call(arguments...); });
    if (result == CUDA_SUCCESS) transferred({call.name, stream});
    return result;
}

[[gnu::cold]] CUresult not_initialised(std::string_view call);

// A runtime makes these on the way to every launch. Only in a forked process is there anything to say of them.
template <class... Arguments>
[[gnu::always_inline]] inline CUresult on_context(DriverCall<Arguments...> call, Arguments... arguments) {
    const auto result = call(arguments...);
    return result == CUDA_ERROR_NOT_INITIALIZED ? not_initialised(call.name) : result;
}

template <class... Context>
CUresult wait_for_context(DriverCall<Context...> call, Context... context) {
    event::ContextAwaited awaited{.began = call_begins()};
    ((awaited.context = context), ...);
    return watched(
        {call.name}, [&] { return call(context...); }, [&] { return awaited; });
}

template <class... Flags>
CUresult record_event(DriverCall<CUevent, CUstream, Flags...> call, CUevent handle, CUstream stream, Flags... flags) {
    const event::EventRecorded recorded{handle, call.resolve(stream), call_begins()};
    return watched(
        {call.name, recorded.stream}, [&] { return call(handle, stream, flags...); }, [&] { return recorded; });
}

inline CUresult wait_for_event(DriverCall<CUevent> call, CUevent handle) {
    const event::EventAwaited awaited{handle, call_begins()};
    return watched(
        {call.name}, [&] { return call(handle); }, [&] { return awaited; });
}

// It has an answer only once both events are done.
inline CUresult time_events(DriverCall<float*, CUevent, CUevent> call, float* time, CUevent start, CUevent end) {
    const auto began = call_begins();
    const auto result = watched({call.name}, [&] { return call(time, start, end); });
    for (auto* const handle : {start, end}) {
        if (result == CUDA_SUCCESS) emit(event::EventAwaited{handle, began});
    }
    return result;
}

inline CUresult stream_waits(DriverCall<CUstream, CUevent, unsigned> call, CUstream stream, CUevent handle,
                             unsigned flags) {
    const event::StreamWaits waits{handle, call.resolve(stream)};
    return watched(
        {call.name, *waits.stream}, [&] { return call(stream, handle, flags); }, [&] { return waits; });
}

// A whole context records an event, or waits for one.
template <class Event>
CUresult context_event(DriverCall<Word, CUevent> call, Word context, CUevent handle) {
    return watched(
        {call.name}, [&] { return call(context, handle); }, [&] { return Event{handle}; });
}

inline CUresult destroy_event(DriverCall<CUevent> call, CUevent handle) {
    emit(event::EventEnding{handle});
    return watched({call.name}, [&] { return call(handle); });
}

}  // namespace launchcheck::hook
