#include "watch/opt_ins.h"

#include "callsite/tracer.h"
#include "errors/errors.h"
#include "model/symbol.h"

namespace launchcheck {

std::optional<int> attribute_before(Inventory& inventory, const AttributeCall& call) {
    if (!inventory.registry().find(call.handle)) return std::nullopt;
    const auto driver = inventory.driver();
    return call.device
               ? driver->kernel_attribute.ask<int>(call.attribute, as_handle<CUkernel>(call.handle), *call.device)
               : driver->function_attribute.ask<int>(call.attribute, as_handle<CUfunction>(call.handle));
}

void attribute_set(Inventory& inventory, const AttributeCall& call, std::optional<int> previous, CUresult result) {
    const bool succeeded = result == CUDA_SUCCESS;
    // Libraries opt in again before every launch.
    if (succeeded && previous == call.value) return;
    if (succeeded) inventory.registry().changed(call.handle);
    if (call.attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return;
    if (!succeeded && result != CUDA_ERROR_INVALID_VALUE) return;

    const auto registration = inventory.identify(call.handle);
    const auto device = call.device ? call.device : inventory.driver()->current_device.ask<CUdevice>();
    if (!registration || !device) return;
    OptInCall made{call.value, previous, result, std::this_thread::get_id()};
    const bool lowers = previous && call.value < *previous;
    if (!succeeded || lowers) made.trace = capture_trace();

    const std::scoped_lock lock{registration->state->mutex};
    auto& log = registration->state->opt_ins_by_device[*device];
    (!succeeded ? log.failed : lowers ? log.lowered : log.raised) = std::move(made);
}

bool lowered_by_another_thread(const FreshFacts& facts) {
    if (!facts.state || facts.launch.granted_shared() <= facts.kernel.max_dynamic_shared) return false;
    const std::scoped_lock lock{facts.state->mutex};
    const auto& last = facts.state->opt_ins_by_device[facts.device->index.value_or(0)].lowered;
    return last && last->thread != std::this_thread::get_id();
}

History opt_in_history(const FreshFacts& facts, SiteFinder& sites) {
    if (!facts.state) return {};
    std::unique_lock lock{facts.state->mutex};
    const auto logs = facts.state->opt_ins_by_device;
    lock.unlock();

    const auto as_fact = [&](const OptInCall& call) {
        return OptIn{call.requested, call.previous, call.result == 0 ? "" : error_name({call.result}),
                     call.thread != std::this_thread::get_id(),
                     sites.site_of(call.trace, demangled(facts.kernel.symbol)).location()};
    };
    History history;
    const std::int64_t wanted = facts.launch.granted_shared();
    for (const auto& [device, log] : logs) {
        if (device != facts.device->index) {
            if (log.raised && log.raised->requested >= wanted) history.opted_in_on_device = device;
            continue;
        }
        if (log.failed) history.failed_opt_in = as_fact(*log.failed);
        if (log.lowered) history.lowered_limit = as_fact(*log.lowered);
    }
    return history;
}

}  // namespace launchcheck
