#include "state/pointees.h"

namespace launchcheck {

Pointee Pointees::of(std::uint64_t address, const std::optional<MemoryMap::Past>& past) const {
    if (!past) return {host_.holds(address) ? Pointee::Kind::host_memory : Pointee::Kind::nothing_known};
    const auto& [held, freeing] = *past;
    return {freeing ? Pointee::Kind::freed : Pointee::Kind::allocation, held.base, held.size, 0,
            freeing ? freeing->trace : nullptr};
}

Pointee Pointees::at(std::uint64_t address, Moment moment) const {
    return of(address, state_.memory.at(address, moment));
}

bool Pointees::reads_host_memory(const void* context) {
    const auto [entry, is_new] = reads_host_memory_.try_emplace(context);
    if (!is_new) return entry->second;
    const auto device = state_.contexts.facts(context).value_or(ContextFacts{}).device.value_or(0);
    return entry->second = state_.machine.driver()->device_attribute.ask<int>(
                               CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device) > 0;
}

Pointee Pointees::for_launch(std::uint64_t address, Moment moment, StreamKey stream) {
    auto past = state_.memory.at(address, moment);
    // A free on another stream may come after the launch, unless that stream is known to have passed it.
    if (const auto freed_on = past && past->freeing ? past->freeing->stream : std::nullopt;
        freed_on && freed_on != stream) {
        if (!state_.streams.is_finished(*freed_on, past->freeing->at)) past->freeing.reset();
    }
    auto pointee = of(address, past);
    const auto* context = state_.streams.context_of(stream);
    if (pointee.kind == Pointee::Kind::host_memory && reads_host_memory(context))
        pointee.kind = Pointee::Kind::allocation;
    if (pointee.kind != Pointee::Kind::allocation || !past || past->allocation.kind != Allocation::Kind::device)
        return pointee;
    if (const auto device = state_.contexts.out_of_reach(past->allocation.context, context)) {
        pointee.kind = Pointee::Kind::other_device;
        pointee.device = *device;
    }
    return pointee;
}

}  // namespace launchcheck
