// The work on streams other than launches, and what orders it.

#include "runtime/state.h"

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

void State::stream_created(CUstream stream, bool is_green, bool is_blocking) {
    streams.created(stream, is_green ? nullptr : note_current_context(), clock.tick());
    order.created(key_of(stream), is_blocking);
}

void State::on(const event::StreamEnding& ending) {
    captures.forget(ending.stream);
    streams.destroyed(ending.stream, tracer.here());
}

void State::on(const event::StreamAwaited& awaited) {
    const auto stream = key_of(awaited.stream);
    streams.finished(stream, awaited.began);
    order.stream_reached(stream, awaited.began);
}

void State::on(const event::ContextAwaited& awaited) {
    streams.context_finished(awaited.context ? awaited.context : key_of(nullptr).context, awaited.began);
    order.all_reached(awaited.began, contexts.only() != nullptr);
}

void State::event_recorded(CUevent event, CUstream stream, Moment began) {
    if (is_captured(stream)) return event_forgotten(event);
    const auto key = key_of(stream);
    streams.event_recorded(event, key, began);
    order.event_recorded(event, key);
}

void State::on(const event::EventAwaited& awaited) {
    streams.event_finished(awaited.event, awaited.began);
    order.event_reached(awaited.event, awaited.began);
}

void State::event_forgotten(CUevent event) {
    streams.event_forgotten(event);
    order.event_forgotten(event);
}

void State::stream_signals(CUstream stream, bool may_wait) {
    if (is_captured(stream)) return;
    const auto key = key_of(stream);
    order.stream_signals(key);
    if (may_wait) order.waits_unseen(key);
}

void State::on(event::Transferred& transfer) {
    if (is_captured(transfer.stream) || (transfer.to && transfer.to->size == 0)) return;
    const auto at = order.work_on(key_of(transfer.stream));
    transfer.may_tell_host = !transfer.to || may_tell_host(*this, transfer);
    if (!transfer.to) return transfers.add_unknown(at.moment);

    const auto to = *transfer.to;
    const auto target = memory.bounds_of(to.base);
    // In Python a site takes some 10 µs. With one stream, only a finding about a buffer that a copy filled in part
    // needs it.
    transfer.is_calm = order.is_calm_at_transfer();
    const bool fills_in_part = transfer.from && target && target->base == to.base && target->size > to.size;
    const auto* trace = !transfer.is_calm || fills_in_part ? tracer.here(transfer.name.data()) : nullptr;
    // Memory that CUDA does not know has no access: the driver has staged it by the time that the call returns.
    const auto add = [&](Extent bytes, const std::optional<Extent>& buffer, AccessKind access_kind) {
        if (!buffer) return;
        transfers.add(transfer.accesses.emplace_back(
            MemoryAccess{.bytes = bytes,
                         .reach = bytes,
                         .buffer = *buffer,
                         .access_kind = access_kind,
                         .value = transfer.from ? *transfer.from - to.base : transfer.value,
                         .at = at,
                         .trace = trace,
                         .kind = transfer.from ? "copy" : "set"}));
    };
    if (transfer.from) add({*transfer.from, to.size}, memory.bounds_of(*transfer.from), AccessKind::reads);
    add(to, target, AccessKind::writes);
}

void State::capture_begun(std::string_view call, CUstream stream, bool into_own_graph) {
    const auto* here = tracer.here();
    captures.began({.stream = stream,
                    .thread = std::this_thread::get_id(),
                    .id = capture_state(*gpus.driver(), stream).id,
                    .born = clock.tick(),
                    .into_own_graph = into_own_graph,
                    .began_at = here,
                    .last_good = {call, here}});
}

void State::call_succeeded(std::string_view call) {
    if (captures.any()) captures.call_succeeded(call, *gpus.driver(), tracer);
}

}  // namespace launchcheck
