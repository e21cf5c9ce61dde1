// The driver door for calls of which little but the result matters: copies, sets, waits and events.

#pragma once

#include <array>
#include <cstdint>

#include "intercept/call.h"

namespace launchcheck::hook {

// One that reaches a hook only to be passed on, or to be read as an address or a size. These calls take six at most,
// all in registers, so one signature serves them all.
using Word = std::uint64_t;
using WordCall = DriverCall<Word, Word, Word, Word, Word, Word>;

// In place of an argument's position.
inline constexpr int none = -1;
inline constexpr int default_stream = -2;

// `on_success` runs guarded.
template <class PassOn, class OnSuccess = std::nullptr_t>
CUresult watched(const ApiCall& call, const PassOn& pass_on, const OnSuccess& on_success = nullptr) {
    auto* const current = this_thread.in_driver ? nullptr : watch();
    if (!current) return pass_on();
    if (current->is_destroyed(call.stream))
        guarded([&](Watch& watching) { watching.handles().check_before(call.stream); });
    const auto result = pass_on();
    if constexpr (!std::is_null_pointer_v<OnSuccess>) {
        if (result == CUDA_SUCCESS) guarded(on_success);
    }
    if (result == CUDA_SUCCESS ? current->captures().any() : result != CUDA_ERROR_NOT_READY)
        report_result(call, result);
    return result;
}

// A call that succeeds only once the work before it has finished. `finished` gets the moment at which it began.
template <class PassOn, class Finished>
CUresult awaited(const ApiCall& call, const PassOn& pass_on, const Finished& finished) {
    auto* const current = watch();
    const auto began = current ? current->inventory().clock().tick() : 0;
    return watched(call, pass_on, [&](Watch& watching) { finished(watching.inventory(), began); });
}

template <class PassOn>
CUresult stream_awaited(const ApiCall& call, const PassOn& pass_on) {
    return awaited(call, pass_on, [&](Inventory& inventory, Moment began) {
        inventory.streams().finished(inventory.key_of(call.stream), began);
    });
}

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
    bool waits = false;  // For its stream.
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
template <int Stream = default_stream>
inline constexpr auto copy_between_peers = shaped<Shape{Stream, 0, 2, 4, 1, true, true}>;
template <int Unit, int Stream = default_stream>
inline constexpr auto set = shaped<Shape{Stream, 0, none, 2, Unit, true}>;
template <int Stream = default_stream>
inline constexpr auto noted = shaped<Shape{Stream}>;
template <int Stream = none>
inline constexpr auto quiet = shaped<Shape{.stream = Stream, .is_noted = false}>;
inline constexpr auto wait_for_stream = shaped<Shape{.stream = 0, .is_noted = false, .waits = true}>;

[[gnu::cold]] CUresult not_initialised(std::string_view call);

// A runtime makes these on the way to every launch. Only in a forked process is there anything to say of them.
template <class... Arguments>
[[gnu::always_inline]] inline CUresult on_context(DriverCall<Arguments...> call, Arguments... arguments) {
    const auto result = call(arguments...);
    return result == CUDA_ERROR_NOT_INITIALIZED ? not_initialised(call.name) : result;
}

template <class... Context>
CUresult wait_for_context(DriverCall<Context...> call, Context... context) {
    return awaited(
        {call.name}, [&] { return call(context...); },
        [&](Inventory& inventory, Moment began) {
            const void* given = nullptr;
            ((given = context), ...);
            inventory.streams().context_finished(given ? given : inventory.key_of(nullptr).context, began);
        });
}

template <class... Flags>
CUresult record_event(DriverCall<CUevent, CUstream, Flags...> call, CUevent event, CUstream stream, Flags... flags) {
    const auto resolved = call.resolve(stream);
    auto* const current = watch();
    const auto began = current ? current->inventory().clock().tick() : 0;
    return watched(
        {call.name, resolved}, [&] { return call(event, stream, flags...); },
        [&](Watch& watching) {
            auto& inventory = watching.inventory();
            if (watching.is_captured(resolved)) return inventory.streams().event_forgotten(event);
            inventory.streams().event_recorded(event, inventory.key_of(resolved), began);
        });
}

inline CUresult wait_for_event(DriverCall<CUevent> call, CUevent event) {
    return awaited(
        {call.name}, [&] { return call(event); },
        [&](Inventory& inventory, Moment began) { inventory.streams().event_finished(event, began); });
}

inline CUresult destroy_event(DriverCall<CUevent> call, CUevent event) {
    guarded([&](Watch& watching) { watching.inventory().streams().event_forgotten(event); });
    return watched({call.name}, [&] { return call(event); });
}

}  // namespace launchcheck::hook
