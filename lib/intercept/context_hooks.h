// The driver door for the lives of contexts, streams and captures.

#pragma once

#include <bit>
#include <optional>

#include "driver/queries.h"
#include "intercept/call_hooks.h"
#include "intercept/cupti_door.h"

namespace launchcheck::hook {

inline CUresult init(DriverCall<unsigned> call, unsigned flags) {
    guarded([](Watch& watching) { watching.driver_starts(); });
    const auto result = call(flags);
    guarded([&](Watch& watching) {
        if (result == CUDA_SUCCESS) {
            driver_started(watching);
            consider_opening_cupti(watching, call.caller);
        } else if (!watching.handles().explain_fork(call.name, {result})) {
            watching.journal().add_blind_spot(text("CUDA could not start, so no kernel could run: cuInit returned {}",
                                                   error_name_and_text({result})));
        }
    });
    return result;
}

inline CUresult retain_primary(DriverCall<CUcontext*, CUdevice> call, CUcontext* context, CUdevice device) {
    return watched(
        {call.name}, [&] { return call(context, device); },
        [&](Watch& watching) { watching.inventory().contexts().retained_as_primary(*context, device); });
}

// It becomes the current one.
inline CUresult create_context(WordCall call, Word a, Word b, Word c, Word d, Word e, Word f) {
    return watched(
        {call.name}, [&] { return call(a, b, c, d, e, f); },
        [](Watch& watching) { watching.inventory().note_current_context(); });
}

inline CUresult destroy_context(DriverCall<CUcontext> call, CUcontext context) {
    if (context) guarded([&](Watch& watching) { watching.work_ends(context); });
    const auto result = call(context);
    if (result == CUDA_SUCCESS) guarded([&](Watch& watching) { watching.context_ended(context); });
    return result;
}

template <bool Resets>
CUresult end_primary(DriverCall<CUdevice> call, CUdevice device) {
    const void* context = nullptr;
    guarded([&](Watch& watching) {
        auto& contexts = watching.inventory().contexts();
        if (Resets || contexts.released_as_primary(device)) context = contexts.primary(device);
        if (context) watching.work_ends(context);
    });
    const auto result = call(device);
    if (result != CUDA_SUCCESS || !context) return result;
    guarded([&](Watch& watching) {
        if (Resets || !is_primary_active(*watching.inventory().driver(), device)) watching.context_ended(context);
    });
    return result;
}

template <bool Enables, class... Flags>
CUresult set_peer_access(DriverCall<CUcontext, Flags...> call, CUcontext peer, Flags... flags) {
    return watched(
        {call.name}, [&] { return call(peer, flags...); },
        [&](Watch& watching) {
            auto& inventory = watching.inventory();
            inventory.contexts().peer_access_changed(inventory.note_current_context(), peer, Enables);
        });
}

inline CUresult set_limit(DriverCall<CUlimit, std::size_t> call, CUlimit limit, std::size_t value) {
    return watched({call.name}, [&] {
        const auto result = call(limit, value);
        if (result != CUDA_SUCCESS && limit == CU_LIMIT_STACK_SIZE) {
            guarded([&](Watch& watching) {
                explain_stack_limit(value, {result}, watching.inventory(), watching.reporter());
            });
        }
        return result;
    });
}

// A green context's stream is not of the current context.
template <class... Options>
CUresult create_stream(DriverCall<CUstream*, Options...> call, CUstream* stream, Options... options) {
    return watched(
        {call.name}, [&] { return call(stream, options...); },
        [&](Watch& watching) {
            auto& inventory = watching.inventory();
            const bool is_green = sizeof...(Options) == 3;
            inventory.streams().created(*stream, is_green ? nullptr : inventory.note_current_context(),
                                        inventory.clock().tick());
        });
}

inline CUresult destroy_stream(DriverCall<CUstream> call, CUstream stream) {
    if (this_thread.in_driver) return call(stream);
    guarded([&](Watch& watching) { watching.stream_ends(stream); });
    return watched({call.name}, [&] { return into_driver([&] { return call(stream); }); });
}

template <bool IntoOwnGraph>
CUresult begin_capture(WordCall call, Word stream, Word b, Word c, Word d, Word e, Word f) {
    const auto resolved = call.resolve(std::bit_cast<CUstream>(stream));
    return watched(
        {call.name, resolved}, [&] { return into_driver([&] { return call(stream, b, c, d, e, f); }); },
        [&](Watch& watching) { watching.captures().began(call.name, resolved, IntoOwnGraph); });
}

inline CUresult end_capture(DriverCall<CUstream, CUgraph*> call, CUstream stream, CUgraph* graph) {
    std::optional<CaptureWatch::Capture> capture;
    guarded([&](Watch& watching) {
        watching.handles().check_before(stream);
        capture = watching.captures().forget(call.resolve(stream));
    });
    const auto result = call(stream, graph);
    if (result == CUDA_SUCCESS) return result;
    bool explained = false;
    if (capture)
        guarded([&](Watch& watching) { explained = watching.captures().end_failed(call.name, *capture, {result}); });
    if (!explained) report_result({call.name, nullptr, true}, result);
    return result;
}

}  // namespace launchcheck::hook
