#include "runtime/state.h"

#include <stdexcept>

#include "driver/queries.h"
#include "runtime/pending_launches.h"

namespace launchcheck {

void Gpus::find_driver() const {
    const auto loaded = Driver::loaded();
    driver_ = loaded ? std::make_shared<Driver>(*loaded) : nullptr;
    context_getter_ = loaded ? loaded->current_context.address() : nullptr;
}

std::shared_ptr<const Driver> Gpus::driver() const {
    const std::scoped_lock lock{mutex_};
    if (!driver_) find_driver();
    if (!driver_) throw std::runtime_error{"the process calls CUDA, but has not loaded libcuda.so.1"};
    return driver_;
}

void Gpus::libraries_unloaded() {
    const std::scoped_lock lock{mutex_};
    if (driver_) find_driver();
}

const Device* Gpus::current_device() const {
    const auto index = driver()->current_device.ask<CUdevice>();
    return index ? device_at(*index) : nullptr;
}

const Device* Gpus::device_at(int index) const {
    std::unique_lock lock{mutex_};
    if (const auto found = devices_.find(index); found != devices_.end()) return &found->second;
    lock.unlock();
    const auto device = query_device(*driver(), index);
    lock.lock();
    return device ? &devices_.try_emplace(index, *device).first->second : nullptr;
}

bool State::is_captured(CUstream stream) const { return captures.any() && is_capturing(*gpus.driver(), stream); }

std::optional<ContextFacts> State::current_context() const {
    const auto driver = gpus.driver();
    auto facts = contexts.facts(driver->current_context.ask<CUcontext>().value_or(nullptr));
    if (facts && !facts->device) facts->device = driver->current_device.ask<CUdevice>();
    return facts;
}

std::optional<Extent> State::bounds_of(std::uint64_t pointer) const {
    // A smaller number is a count, unless the memory map knows it.
    constexpr std::uint64_t lowest_address = std::uint64_t{1} << 32;
    const auto known = memory.bounds_of(pointer);
    if (known ? known->is_tensor : pointer < lowest_address) return known;
    // A graph's allocation exists only while the graph runs, so outside a capture the driver must vouch for it.
    const auto holder = memory.live_at(pointer);
    if (holder && (holder->kind != Allocation::Kind::graph || captures.any())) return known;
    const auto whole = query_allocation(*gpus.driver(), pointer);
    return whole && !memory.holds_tensors(*whole) ? whole : std::nullopt;
}

std::string State::symbol_of_stub(const void* stub) const {
    const auto known = kernels.symbol_of_stub(stub);
    return known ? *known : sites.symbol_at(stub);
}

const void* State::note_current_context() {
    const auto driver = gpus.driver();
    const auto* context = driver->current_context.ask<CUcontext>().value_or(nullptr);
    if (const auto device = context ? driver->current_device.ask<CUdevice>() : std::nullopt)
        contexts.seen(context, *device);
    return context;
}

std::vector<const void*> State::active_primaries() const {
    std::vector<const void*> active;
    const auto driver = gpus.driver();
    for (int device = 0, count = driver->device_count.ask<int>().value_or(0); device < count; ++device) {
        if (const auto* context = contexts.primary(device); context && is_primary_active(*driver, device))
            active.push_back(context);
    }
    return active;
}

void State::on(const event::DriverStarted& started) {
    if (started.by_runtime) has_runtime = true;
    gpus.driver();  // The fast path cannot look for it.
    if (!start) start = tracer.here();
}

void State::libraries_unloaded() {
    gpus.libraries_unloaded();
    images.libraries_unloaded();
    tracer.libraries_unloaded();
}

void State::on(const event::ContextDestroyed& destroyed) {
    const auto* context = destroyed.context;
    captures.forget_if([&](const Capture& each) { return streams.context_of(key_of(each.stream)) == context; });
    const auto* trace = tracer.here();
    const auto now = clock.tick();
    contexts.ended(context, trace);
    order.all_reached(now, false);
    transfers.add_unknown(now);  // The logs no longer tell what its kernels have written.
    streams.context_ended(context, now, trace);
    memory.context_ended(context, {now, trace});
    kernels.context_ended(context, trace);
    memory.code_unloaded();
}

void State::allocated(Extent bytes, Allocation::Kind kind, CUstream stream) {
    Allocation allocation{bytes.base, bytes.size, kind};
    if (is_captured(stream)) allocation.kind = Allocation::Kind::graph;
    if (allocation.kind == Allocation::Kind::pooled) order.work_on(key_of(stream));
    if (allocation.ends_with_context()) allocation.context = note_current_context();
    if (!allocation.is_in_stream_order()) allocation.trace = tracer.here();
    allocation.born = clock.tick();
    memory.allocated(allocation);
}

void State::on(const event::Freed& freed) {
    if (freed.base == 0 || (freed.stream && is_captured(*freed.stream))) return;
    Freeing freeing{clock.tick(), tracer.here(freed.name.data())};
    if (freed.stream) freeing.stream = order.work_on(key_of(*freed.stream)).stream;
    // A free that is not in stream order waits for the whole GPU.
    if (!freed.stream) order.all_reached(freed.began, false);
    memory.freed(freed.base, freed.size, freed.began, freeing);
}

// A renderer maps the same buffer again for each frame.
void State::imported(std::uint64_t address) {
    const auto extent = query_allocation(*gpus.driver(), address);
    const auto known = memory.live_at(address);
    if (extent && !(known && known->base == extent->base && known->size == extent->size))
        allocated(*extent, Allocation::Kind::mapped);
}

// A fault in the work that still runs would be lost, or laid on the next test.
void State::on(event::Pausing& pausing) {
    const auto began = clock.tick();
    const auto wait = wait_until_idle(*this, pausing.context, std::chrono::seconds{1});
    for (const auto stream : wait.finished) streams.finished(stream, began);
    pausing.fault = wait.fault;
    pausing.is_still_running = wait.is_still_running;
}

// A framework that frees a graph's tensor by itself, as torch.compile does its inputs, has kept the memory for it.
void State::graph_tensor_freed(Tensor tensor) {
    const auto* trace = tracer.here();
    if (trace && !trace->is_within_library) memory.graph_lost(tensor, {clock.tick(), trace});
}

}  // namespace launchcheck
