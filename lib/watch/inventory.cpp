#include "watch/inventory.h"

#include <stdexcept>

#include "check/image_kernel.h"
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

}  // namespace

std::shared_ptr<const Driver> Inventory::driver() {
    const std::scoped_lock lock{mutex_};
    if (driver_) return driver_;
    const auto loaded = Driver::loaded();
    if (!loaded) throw std::runtime_error{"the process calls CUDA, but has not loaded libcuda.so.1"};
    return driver_ = std::make_shared<Driver>(*loaded);
}

void Inventory::libraries_unloaded() {
    const std::scoped_lock lock{mutex_};
    driver_.reset();
}

const Device* Inventory::device(const Driver& driver) {
    const auto index = driver.current_device.ask<CUdevice>();
    if (!index) return nullptr;
    std::unique_lock lock{mutex_};
    if (const auto found = devices_.find(*index); found != devices_.end()) return &found->second;
    lock.unlock();
    const auto device = query_device(driver, *index);
    lock.lock();
    return device ? &devices_.try_emplace(*index, *device).first->second : nullptr;
}

std::optional<Registration> Inventory::identify(const void* handle) {
    if (!handle) return std::nullopt;
    if (auto registration = registry_.find(handle)) return registration;
    const auto cuda = driver();
    // Each kind's queries refuse a handle of the other kind.
    auto* const function = as_handle<CUfunction>(handle);
    if (const auto name = cuda->function_name.ask<const char*>(function)) {
        const auto* module = cuda->function_module.ask<CUmodule>(function).value_or(nullptr);
        return registry_.handed_out(handle, HandleKind::function, module ? module : handle, *name);
    }
    auto* const kernel = as_handle<CUkernel>(handle);
    if (const auto name = cuda->kernel_name.ask<const char*>(kernel)) {
        const auto* library = cuda->kernel_library.ask<CUlibrary>(kernel).value_or(nullptr);
        return registry_.handed_out(handle, HandleKind::kernel, library ? library : handle, *name);
    }
    return std::nullopt;
}

std::optional<FreshFacts> Inventory::gather(const LaunchCall& call, Depth depth) {
    const auto cuda = driver();
    const LaunchContext context{*cuda, call};
    FreshFacts facts{.launch = call.launch, .device = device(*cuda)};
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

    if (depth == Depth::everything && attributes) {
        const auto declared =
            facts.state ? declared_kernel(*facts.state, facts.device->compute_capability) : std::nullopt;
        if (declared) add_declarations(facts.kernel, *declared);
        auto runs_as = call.launch;
        if (!call.launch.graph_node) runs_as.block = effective_block(facts.view());
        runs_as.cluster = effective_cluster(facts.view());
        facts.live = query_live_answers(*cuda, function, runs_as);
    }
    if (attributes)
        known_.remember(call.handle, {envelope_of(facts.kernel, *facts.device), facts.device, facts.kernel});
    return facts;
}

}  // namespace launchcheck
