#include "runtime/kernels/kernel_facts.h"

#include <algorithm>

#include "driver/queries.h"
#include "errors/errors.h"
#include "limits/check.h"
#include "limits/effective.h"
#include "limits/supported_devices.h"
#include "limits/table.h"
#include "model/symbol.h"
#include "runtime/state.h"

namespace launchcheck {
namespace {

// A CUkernel's own attributes do not show what was set on its function, so its function is the one to ask.
CUfunction function_of(const Driver& driver, const void* handle, HandleKind kind) {
    if (kind == HandleKind::function) return as_handle<CUfunction>(handle);
    return driver.kernel_function.ask<CUfunction>(as_handle<CUkernel>(handle)).value_or(nullptr);
}

bool may_start_dependents(const KernelRecord& record) {
    return record.device.compute_capability.major >= 9 && (!record.traits() || record.traits()->starts_dependents);
}

}  // namespace

std::optional<Registration> identify(const State& state, const void* handle) {
    if (!handle) return std::nullopt;
    if (auto registration = state.kernels.find(handle)) return registration;
    const auto driver = state.gpus.driver();
    // Each kind's queries refuse a handle of the other kind.
    auto* const function = as_handle<CUfunction>(handle);
    if (const auto name = driver->function_name.ask<const char*>(function)) {
        const auto* module = driver->function_module.ask<CUmodule>(function).value_or(nullptr);
        return state.kernels.found_out(handle, HandleKind::function, module ? module : handle, *name);
    }
    auto* const kernel = as_handle<CUkernel>(handle);
    if (const auto name = driver->kernel_name.ask<const char*>(kernel)) {
        const auto* library = driver->kernel_library.ask<CUlibrary>(kernel).value_or(nullptr);
        return state.kernels.found_out(handle, HandleKind::kernel, library ? library : handle, *name);
    }
    return std::nullopt;
}

std::optional<FreshFacts> gather(const State& state, const LaunchCall& call, FactDepth depth) {
    const auto driver = state.gpus.driver();
    const LaunchContext context{*driver, call};
    FreshFacts facts{.launch = call.launch, .device = state.gpus.current_device()};
    if (!facts.device) return std::nullopt;

    auto registration = identify(state, call.handle).value_or(Registration{});
    auto* const function = function_of(*driver, call.handle, registration.kind);
    const auto attributes = function ? query_kernel(*driver, function) : std::nullopt;
    if (attributes) {
        facts.kernel = attributes->kernel;
        facts.kernel.launch_bounds = implied_launch_bounds(facts.kernel, *facts.device, attributes->max_threads);
        // A driver older than 12.3 tells no names.
        if (!registration.kernel)
            registration = state.kernels.found_out(call.handle, HandleKind::function, call.handle, "");
    }
    if (registration.kernel) {
        facts.record = registration.kernel->on(*facts.device);
        facts.kernel.symbol = registration.kernel->symbol;
    }
    // A driver older than 12.4 does not tell a kernel's parameters.
    if (attributes && (depth != FactDepth::attributes || !facts.kernel.parameters) && facts.record->declared())
        add_declarations(facts.kernel, *facts.record->declared());
    facts.passing = passing_of(call, facts.kernel);
    if (!attributes) return facts;

    if (depth != FactDepth::attributes) facts.live = query_live_answers(*driver, function, as_it_runs(facts.view()));
    if (depth == FactDepth::free_memory) facts.live.local_room = query_local_room(*driver);
    facts.known = state.kernels.publish(call.handle, *facts.record,
                                        {.is_for_any_device = registration.kind == HandleKind::kernel,
                                         .starts_dependents = state.is_marking && may_start_dependents(*facts.record),
                                         .envelope = envelope_of(facts.kernel, *facts.device),
                                         .device = facts.device,
                                         .kernel = facts.kernel});
    return facts;
}

const KnownKernel* known_where_it_runs(const State& state, const LaunchCall& call, const KnownKernel* known) {
    if (!known || !known->is_for_any_device || state.contexts.only()) return known;
    const auto driver = state.gpus.driver();
    const LaunchContext context{*driver, call};
    const auto* device = state.gpus.current_device();
    if (device == known->device) return known;
    const auto record = device ? state.kernels.record_of(call.handle, *device) : nullptr;
    return record ? record->known.load() : nullptr;
}

// A handle that we saw handed out is safe to ask about.
const KnownKernel* known_before_launch(const State& state, const LaunchCall& call, const KnownKernel* known) {
    known = known_where_it_runs(state, call, known);
    if (known || !state.kernels.find(call.handle)) return known;
    return gather(state, call, FactDepth::attributes).value_or(FreshFacts{}).known;
}

bool is_good_for(const LaunchCall& call, const KnownKernel* known) {
    return known && gives_all_arguments(call, known->kernel) &&
           (known->envelope.holds(call.launch) || !breaks_a_rule({call.launch, known->kernel, *known->device}));
}

CUfunction function_that_runs(const State& state, const LaunchCall& call) {
    const auto* known = state.kernels.known(call.handle);
    const auto is_kernel = known ? known->is_for_any_device
                                 : identify(state, call.handle).value_or(Registration{}).kind == HandleKind::kernel;
    if (!is_kernel) return as_handle<CUfunction>(call.handle);
    const auto driver = state.gpus.driver();
    const LaunchContext context{*driver, call};
    return function_of(*driver, call.handle, HandleKind::kernel);
}

History opt_in_history(const State& state, const FreshFacts& facts) {
    if (!facts.record) return {};
    const auto as_fact = [&](const OptInCall& call) {
        return OptIn{call.requested, call.previous, call.result == 0 ? "" : error_name({call.result}),
                     call.thread != std::this_thread::get_id(),
                     state.sites.site_of(call.trace, demangled(facts.kernel.symbol)).location()};
    };
    History history;
    const std::int64_t wanted = facts.launch.granted_shared();
    for (const auto& [device, log] : facts.record->kernel.opt_ins()) {
        if (device != facts.device) {
            if (log.raised && log.raised->requested >= wanted)
                history.opted_in_on_device = std::max(history.opted_in_on_device, device->index);
            continue;
        }
        if (log.failed) history.failed_opt_in = as_fact(*log.failed);
        if (log.lowered) history.lowered_limit = as_fact(*log.lowered);
    }
    return history;
}

bool lowered_by_another_thread(const FreshFacts& facts) {
    if (!facts.record || facts.launch.granted_shared() <= facts.kernel.max_dynamic_shared) return false;
    const auto last = facts.record->kernel.opt_ins().at(facts.device).lowered;
    return last && last->thread != std::this_thread::get_id();
}

}  // namespace launchcheck
