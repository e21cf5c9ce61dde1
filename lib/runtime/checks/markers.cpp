#include "runtime/checks/markers.h"

#include "driver/driver.h"
#include "driver/queries.h"
#include "errors/errors.h"

namespace launchcheck {

Markers::Slots Markers::new_slots(const LaunchCall& call) {
    driver_ = state.gpus.driver();
    const LaunchContext context{*driver_, call};
    const auto memory = map_for_gpu(*driver_, slots_per_context * sizeof(std::uint32_t));
    return memory ? Slots{static_cast<std::uint32_t*>(memory->host), memory->device} : Slots{.used = slots_per_context};
}

Markers::Sequence Markers::new_sequence(SequenceKey key, const LaunchCall& call) {
    const auto* context = state.streams.context_of(key.stream);
    if (!context) return {};
    auto found = slots_.find(context);
    if (found == slots_.end()) found = slots_.emplace(context, new_slots(call)).first;
    auto& slots = found->second;
    if (slots.used == slots_per_context) {
        journal.add_blind_spot(
            "some streams have no markers: the driver gave no memory for them, or a context had over 65,536");
        return {context};
    }
    const auto index = slots.used++;
    // A graph's slot keeps the number from its last replay until the first marker.
    return {context, {slots.host + index}, slots.device + index * sizeof(std::uint32_t), key.capture != 0};
}

void Markers::advance(Sequence& sequence, CUstream stream) {
    if (!sequence.marker.slot || !sequence.owes_marker || sequence.in_driver > 0) return;
    const auto result =
        driver_->write_value(stream, sequence.address, sequence.marker.number + 1, CU_STREAM_WRITE_VALUE_DEFAULT);
    if (result == CUDA_SUCCESS) {
        ++sequence.marker.number;
        sequence.owes_marker = false;
    } else if (result == CUDA_ERROR_NOT_SUPPORTED) {
        journal.add_blind_spot("this GPU or driver cannot write markers");
    }
}

void Markers::before(event::Attempt& attempt) {
    if (!state.is_marking) return;
    if (attempt.capture.status != CU_STREAM_CAPTURE_STATUS_NONE &&
        !state.captures.is_into_own_graph(attempt.capture.id))
        return;
    const auto& call = attempt.call;
    const auto key = sequence_of(attempt);
    const std::scoped_lock lock{mutex_};
    auto found = sequences_.find(key);
    if (found == sequences_.end()) found = sequences_.emplace(key, new_sequence(key, call)).first;
    auto& sequence = found->second;
    if (!call.overlaps) advance(sequence, call.stream);
    ++sequence.in_driver;
    ++sequence.marker.ordinal;
    attempt.marker = sequence.marker;
}

void Markers::after(const event::Attempt& attempt, bool defer) {
    if (!attempt.marker) return;
    const auto key = sequence_of(attempt);
    const std::scoped_lock lock{mutex_};
    const auto found = sequences_.find(key);
    if (found == sequences_.end()) return;
    auto& sequence = found->second;
    --sequence.in_driver;
    sequence.owes_marker = true;
    // In a capture the launch stays the stream's last node, since programs ask for that to find it.
    if (!defer && key.capture == 0) advance(sequence, attempt.call.stream);
}

void Markers::on(const event::StreamEnding& ending) {
    const StreamKey key{nullptr, ending.stream};
    const std::scoped_lock lock{mutex_};
    sequences_.erase(sequences_.lower_bound({key}), sequences_.upper_bound({key, UINT64_MAX}));
}

void Markers::on(const event::ContextDestroyed& destroyed) {
    const std::scoped_lock lock{mutex_};
    slots_.erase(destroyed.context);
    std::erase_if(sequences_, [&](const auto& entry) { return entry.second.context == destroyed.context; });
}

}  // namespace launchcheck
