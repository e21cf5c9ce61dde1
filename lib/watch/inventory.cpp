#include "watch/inventory.h"

#include <stdexcept>

#include "check/image_kernel.h"
#include "driver/call_arguments.h"
#include "driver/queries.h"
#include "rules/effective.h"
#include "rules/envelope.h"

namespace launchcheck {
namespace {

// A CUkernel's own attributes do not show what was set on its function, so its function is the one to ask.
CUfunction function_of(const Driver& driver, const void* handle, HandleKind kind) {
    if (kind == HandleKind::function) return as_handle<CUfunction>(handle);
    return driver.kernel_function.ask<CUfunction>(as_handle<CUkernel>(handle)).value_or(nullptr);
}

bool starts_dependents(const FreshFacts& facts) {
    const auto capability = facts.device->compute_capability;
    if (capability.major < 9) return false;
    const auto traits = facts.state ? code_traits(*facts.state, capability) : std::nullopt;
    return !traits || traits->starts_dependents;
}

}  // namespace

void Inventory::find_driver() {
    const auto loaded = Driver::loaded();
    driver_ = loaded ? std::make_shared<Driver>(*loaded) : nullptr;
    ask_current_context_ = loaded ? loaded->current_context.address() : nullptr;
}

std::shared_ptr<const Driver> Inventory::driver() {
    const std::scoped_lock lock{mutex_};
    if (!driver_) find_driver();
    if (!driver_) throw std::runtime_error{"the process calls CUDA, but has not loaded libcuda.so.1"};
    return driver_;
}

void Inventory::libraries_unloaded() {
    const std::scoped_lock lock{mutex_};
    if (driver_) find_driver();
}

const void* Inventory::note_current_context() {
    const auto cuda = driver();
    const auto* context = cuda->current_context.ask<CUcontext>().value_or(nullptr);
    if (const auto device = context ? cuda->current_device.ask<CUdevice>() : std::nullopt)
        contexts_.seen(context, *device);
    return context;
}

void Inventory::context_ended(const void* context, const Trace* trace) {
    const auto now = clock_.tick();
    contexts_.ended(context, trace);
    streams_.context_ended(context, now, trace);
    allocations_.context_ended(context, {now, trace});
    registry_.context_ended(context, trace);
}

const Device* Inventory::current_device() {
    const auto index = driver()->current_device.ask<CUdevice>();
    return index ? device_at(*index) : nullptr;
}

const Device* Inventory::device_at(int index) {
    std::unique_lock lock{mutex_};
    if (const auto found = devices_.find(index); found != devices_.end()) return &found->second;
    lock.unlock();
    const auto device = query_device(*driver(), index);
    lock.lock();
    return device ? &devices_.try_emplace(index, *device).first->second : nullptr;
}

std::optional<Registration> Inventory::identify(const void* handle) {
    if (!handle) return std::nullopt;
    if (auto registration = registry_.find(handle)) return registration;
    const auto cuda = driver();
    // Each kind's queries refuse a handle of the other kind.
    auto* const function = as_handle<CUfunction>(handle);
    if (const auto name = cuda->function_name.ask<const char*>(function)) {
        const auto* module = cuda->function_module.ask<CUmodule>(function).value_or(nullptr);
        return registry_.found_out(handle, HandleKind::function, module ? module : handle, *name);
    }
    auto* const kernel = as_handle<CUkernel>(handle);
    if (const auto name = cuda->kernel_name.ask<const char*>(kernel)) {
        const auto* library = cuda->kernel_library.ask<CUlibrary>(kernel).value_or(nullptr);
        return registry_.found_out(handle, HandleKind::kernel, library ? library : handle, *name);
    }
    return std::nullopt;
}

void Inventory::settle(const void* handle) {
    const auto* known = known_.find(handle);
    if (!known || known->is_settled) return;
    auto settled = *known;
    settled.is_settled = true;
    known_.remember(handle, std::move(settled));
}

std::optional<FreshFacts> Inventory::gather(const LaunchCall& call, Depth depth) {
    const auto cuda = driver();
    const LaunchContext context{*cuda, call};
    FreshFacts facts{.launch = call.launch, .device = current_device()};
    if (!facts.device) return std::nullopt;

    const auto registration = identify(call.handle).value_or(Registration{});
    auto* const function = function_of(*cuda, call.handle, registration.kind);
    const auto attributes = function ? query_kernel(*cuda, function) : std::nullopt;
    if (attributes) {
        facts.kernel = attributes->kernel;
        facts.kernel.launch_bounds = implied_launch_bounds(facts.kernel, *facts.device, attributes->max_threads);
    }
    facts.state = registration.state;
    if (facts.state) facts.kernel.symbol = facts.state->symbol;

    // A driver older than 12.4 does not tell a kernel's parameters.
    if (attributes && (depth != Depth::attributes || !facts.kernel.parameters)) {
        const auto declared =
            facts.state ? declared_kernel(*facts.state, facts.device->compute_capability) : std::nullopt;
        if (declared) add_declarations(facts.kernel, *declared);
    }
    facts.passing = passing_of(call, facts.kernel);
    if (attributes && depth != Depth::attributes) {
        facts.live = query_live_answers(*cuda, function, as_it_runs(facts.view()));
        if (depth == Depth::free_memory) facts.live.local_room = query_local_room(*cuda);
    }
    if (!attributes) return facts;
    known_.remember(call.handle, {envelope_of(facts.kernel, *facts.device), facts.device,
                                  reads_code_ && starts_dependents(facts), false, facts.kernel});
    return facts;
}

}  // namespace launchcheck
