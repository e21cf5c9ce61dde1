#include "runtime/state.h"

#include <stdexcept>

#include "driver/queries.h"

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

// The driver vouches for the allocation, since memory also comes and goes past our hooks: a module's variables, another
// process's memory, a graph's. Bounds that are out of date would give a false error.
std::optional<Extent> State::buffer_at(std::uint64_t address) const {
    if (const auto tensor = memory.tensor_at(address)) return tensor;
    // What lies between a pool's tensors is no buffer.
    if (const auto whole = query_allocation(*gpus.driver(), address))
        return memory.holds_tensors(*whole) ? std::nullopt : whole;
    // The driver does not know of a capture's own allocations until its graph runs.
    const auto captured = captures.any() ? memory.live_at(address) : std::nullopt;
    if (!captured || captured->kind != Allocation::Kind::graph) return std::nullopt;
    return Extent{captured->base, captured->size};
}

// This is for every launch, so it spares the driver's word on the plain allocations, which only a hook's call can end.
std::optional<Extent> State::array_at(std::uint64_t address) const {
    if (const auto tensor = memory.tensor_at(address)) return tensor;
    const auto holder = memory.live_at(address);
    if (holder && holder->is_plain()) {
        const Extent whole{holder->base, holder->size};
        return memory.holds_tensors(whole) ? std::nullopt : std::optional{whole};
    }
    const auto piece_at = [&](std::uint64_t place) {
        const auto allocation = memory.live_at(place);
        return allocation && allocation->may_be_a_piece() ? allocation : std::nullopt;
    };
    auto array = buffer_at(address);
    if (!array || !holder || !holder->may_be_a_piece()) return array;
    while (const auto before = piece_at(array->base - 1))
        *array = {before->base, array->base + array->size - before->base};
    while (const auto after = piece_at(array->base + array->size))
        array->size = after->base + after->size - array->base;
    return array;
}

std::string State::symbol_of_stub(const void* stub) const {
    const auto known = kernels.symbol_of_stub(stub);
    return known ? *known : sites.symbol_at(stub);
}

}  // namespace launchcheck
