// The work on streams other than launches, and what orders it.

#include "runtime/recording.h"

namespace launchcheck {
namespace {

// A synchronous call waits unless it stays on the GPU, and even then under SYNC_MEMOPS. A context may have that flag,
// and so may memory that was exported. Any copy to pageable memory waits. And the host may poll a few bytes of its
// pinned memory, as a flag.
bool may_tell_host(const State& state, const event::Transferred& transfer) {
    const auto is_on_gpu = [](const auto& allocation) { return allocation && !allocation->is_in_reach_of_host(); };
    const auto makes_it_wait = [&](const auto& allocation) {
        return !is_on_gpu(allocation) || allocation->is_exported;
    };
    const auto target = state.memory.live_at(transfer.to->base);
    if (!is_on_gpu(target)) return transfer.is_synchronous || transfer.to->size <= sizeof(std::uint64_t) || !target;
    return transfer.is_synchronous && (state.has_synchronous_context || makes_it_wait(target) ||
                                       (transfer.from && makes_it_wait(state.memory.live_at(*transfer.from))));
}

}  // namespace

void record(State& state, const event::StreamCreated& created) {
    state.streams.created(created.stream, created.is_green ? nullptr : record_current_context(state),
                          state.clock.tick());
    state.order.created(state.key_of(created.stream), created.is_blocking);
}

void record(State& state, const event::StreamEnding& ending) {
    state.captures.forget(ending.stream);
    state.streams.destroyed(ending.stream, state.tracer.here());
}

void record(State& state, const event::StreamAwaited& awaited) {
    const auto stream = state.key_of(awaited.stream);
    state.streams.finished(stream, awaited.began);
    state.order.stream_reached(stream, awaited.began);
}

void record(State& state, const event::ContextAwaited& awaited) {
    state.streams.context_finished(awaited.context ? awaited.context : state.key_of(nullptr).context, awaited.began);
    state.order.all_reached(awaited.began, state.contexts.only() != nullptr);
}

void record(State& state, const event::EventRecorded& recorded) {
    if (state.is_captured(recorded.stream)) return record(state, event::EventEnding{recorded.event});
    const auto stream = state.key_of(recorded.stream);
    state.streams.event_recorded(recorded.event, stream, recorded.began);
    state.order.event_recorded(recorded.event, stream);
}

void record(State& state, const event::EventAwaited& awaited) {
    state.streams.event_finished(awaited.event, awaited.began);
    state.order.event_reached(awaited.event, awaited.began);
}

void record(State& state, const event::EventEnding& ending) {
    state.streams.event_forgotten(ending.event);
    state.order.event_forgotten(ending.event);
}

void record(State& state, const event::StreamWaits& waits) {
    if (!waits.stream) return state.order.all_reached(state.clock.tick(), false);
    if (!state.is_captured(*waits.stream)) state.order.waits_for(state.key_of(*waits.stream), waits.event);
}

void record(State& state, const event::StreamSignals& signals) {
    if (state.is_captured(signals.stream)) return;
    const auto stream = state.key_of(signals.stream);
    state.order.stream_signals(stream);
    if (signals.may_wait) state.order.waits_unseen(stream);
}

void record(State& state, const event::ObjectUsed& used) {
    if (!state.is_captured(used.stream)) state.order.object_used(used.object, state.key_of(used.stream));
}

void record(State& state, const event::ContextFlagged& flagged) {
    if ((flagged.flags & CU_CTX_SYNC_MEMOPS) != 0) state.has_synchronous_context = true;
}

void record(State& state, event::Transferred& transfer) {
    if (state.is_captured(transfer.stream) || (transfer.to && transfer.to->size == 0)) return;
    const auto at = state.order.work_on(state.key_of(transfer.stream));
    transfer.may_tell_host = !transfer.to || may_tell_host(state, transfer);
    if (!transfer.to) return state.transfers.add_unknown(at.moment);

    const auto to = *transfer.to;
    const auto target = state.memory.innermost_at(to.base);
    // In Python a site takes some 10 µs. With one stream, only a finding about a buffer that a copy filled in part
    // needs it.
    transfer.is_calm = state.order.is_calm_at_transfer();
    const bool fills_in_part = transfer.from && target && target->base == to.base && target->size > to.size;
    const auto* trace = !transfer.is_calm || fills_in_part ? state.tracer.here(transfer.name.data()) : nullptr;
    // Memory that CUDA does not know has no touch: the driver has staged it by the time that the call returns.
    const auto add = [&](Extent bytes, const std::optional<Extent>& buffer, AccessKind access_kind) {
        if (!buffer) return;
        state.transfers.add(transfer.accesses.emplace_back(
            MemoryAccess{.bytes = bytes,
                         .reach = bytes,
                         .buffer = *buffer,
                         .access_kind = access_kind,
                         .value = transfer.from ? *transfer.from - to.base : transfer.value,
                         .at = at,
                         .trace = trace,
                         .kind = transfer.from ? "copy" : "set"}));
    };
    if (transfer.from) add({*transfer.from, to.size}, state.memory.innermost_at(*transfer.from), AccessKind::reads);
    add(to, target, AccessKind::writes);
}

}  // namespace launchcheck
