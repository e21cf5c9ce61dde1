// The lives of contexts, captures and memory.

#include "driver/queries.h"
#include "runtime/pending_launches.h"
#include "runtime/recording.h"

namespace launchcheck {

const void* record_current_context(State& state) {
    const auto driver = state.gpus.driver();
    const auto* context = driver->current_context.ask<CUcontext>().value_or(nullptr);
    if (const auto device = context ? driver->current_device.ask<CUdevice>() : std::nullopt)
        state.contexts.seen(context, *device);
    return context;
}

void record(State& state, const event::DriverStarted& started) {
    if (started.by_runtime) state.has_runtime = true;
    state.gpus.driver();  // The fast path cannot look for it.
    if (!state.start) state.start = state.tracer.here();
}

void record(State& state, const event::LibrariesUnloaded& /*unloaded*/) {
    state.gpus.libraries_unloaded();
    state.images.libraries_unloaded();
    state.tracer.libraries_unloaded();
}

void record(State& state, const event::Unwatched& unwatched) {
    if (unwatched.may_hide_work) state.has_unseen_work = true;
}

void record(State& state, const event::CallSucceeded& call) {
    if (state.captures.any()) state.captures.call_succeeded(call.name, *state.gpus.driver(), state.tracer);
}

void record(State& state, event::TimePassed& passed) { passed.moment = state.clock.tick(); }

void record(State& state, const event::ErrorLeft& left) {
    left.of_thread = {nullptr, left.error.code, {left.name, state.tracer.here()}};
}

void record(State& state, const event::ContextCreated& /*created*/) { record_current_context(state); }

void record(State& state, const event::PrimaryRetained& retained) {
    state.contexts.retained_as_primary(retained.context, retained.device);
}

void record(State& state, event::PrimariesAsked& asked) {
    const auto driver = state.gpus.driver();
    for (int device = 0, count = driver->device_count.ask<int>().value_or(0); device < count; ++device) {
        if (const auto* context = state.contexts.primary(device); context && is_primary_active(*driver, device))
            asked.active.push_back(context);
    }
}

void record(State& state, event::PrimaryReleasing& releasing) {
    if (releasing.resets || state.contexts.released_as_primary(releasing.device))
        releasing.ending = state.contexts.primary(releasing.device);
}

// A runtime may have retained it past our hooks.
void record(State& state, event::PrimaryReleased& released) {
    if (!released.resets && is_primary_active(*state.gpus.driver(), released.device)) released.ending = nullptr;
}

void record(State& state, const event::ContextDestroyed& destroyed) {
    const auto* context = destroyed.context;
    state.captures.forget_if(
        [&](const Capture& each) { return state.streams.context_of(state.key_of(each.stream)) == context; });
    const auto* trace = state.tracer.here();
    const auto now = state.clock.tick();
    state.contexts.ended(context, trace);
    state.order.all_reached(now, false);
    state.transfers.add_unknown(now);  // The logs no longer tell what its kernels have written.
    state.streams.context_ended(context, now, trace);
    state.memory.context_ended(context, {now, trace});
    state.kernels.context_ended(context, trace);
    state.memory.code_unloaded();
}

void record(State& state, const event::PeerAccessChanged& changed) {
    state.contexts.peer_access_changed(record_current_context(state), changed.peer, changed.enabled);
}

void record(State& state, const event::CaptureBegun& begun) {
    const auto* here = state.tracer.here();
    state.captures.began({.stream = begun.stream,
                          .thread = std::this_thread::get_id(),
                          .id = capture_state(*state.gpus.driver(), begun.stream).id,
                          .born = state.clock.tick(),
                          .into_own_graph = begun.into_own_graph,
                          .began_at = here,
                          .last_good = {begun.name, here}});
}

void record(State& state, event::CaptureEnding& ending) { ending.capture = state.captures.forget(ending.stream); }

void record(State& state, const event::Allocated& allocated) {
    Allocation allocation{allocated.base, allocated.size, allocated.kind};
    if (state.is_captured(allocated.stream)) allocation.kind = Allocation::Kind::graph;
    if (allocation.kind == Allocation::Kind::pooled) state.order.work_on(state.key_of(allocated.stream));
    if (allocation.ends_with_context()) allocation.context = record_current_context(state);
    if (!allocation.is_in_stream_order()) allocation.trace = state.tracer.here();
    allocation.born = state.clock.tick();
    state.memory.allocated(allocation);
}

void record(State& state, const event::Freed& freed) {
    if (freed.base == 0 || (freed.stream && state.is_captured(*freed.stream))) return;
    Freeing freeing{state.clock.tick(), state.tracer.here(freed.name.data())};
    if (freed.stream) freeing.stream = state.order.work_on(state.key_of(*freed.stream)).stream;
    // A free that is not in stream order waits for the whole GPU.
    if (!freed.stream) state.order.all_reached(freed.began, false);
    state.memory.freed(freed.base, freed.size, freed.began, freeing);
}

void record(State& state, const event::Exported& exported) { state.memory.exported(exported.address); }

// A renderer maps the same buffer again for each frame.
void record(State& state, const event::Imported& imported) {
    const auto extent = query_allocation(*state.gpus.driver(), imported.address);
    const auto known = state.memory.live_at(imported.address);
    if (extent && !(known && known->base == extent->base && known->size == extent->size))
        record(state, event::Allocated{extent->base, extent->size, Allocation::Kind::mapped});
}

void record(State& state, const event::ImportClosed& closed) {
    if (!query_allocation(*state.gpus.driver(), closed.freed.base)) record(state, closed.freed);
}

// A framework that frees a graph's tensor by itself, as torch.compile does its inputs, has kept the memory for it.
void record_loss_to_graph(State& state, Tensor tensor) {
    const auto* trace = state.tracer.here();
    if (trace && !trace->is_within_library) state.memory.graph_lost(tensor, {state.clock.tick(), trace});
}

// A fault in the work that still runs would be lost, or laid on the next test.
void record(State& state, event::Pausing& pausing) {
    const auto began = state.clock.tick();
    const auto wait = wait_until_idle(state, pausing.context, std::chrono::seconds{1});
    for (const auto stream : wait.finished) state.streams.finished(stream, began);
    pausing.fault = wait.fault;
    pausing.is_still_running = wait.is_still_running;
}

void record(State& state, event::WorkEnding& ending) { record(state, static_cast<event::Pausing&>(ending)); }

}  // namespace launchcheck
