#include "state/machine.h"

#include <stdexcept>

#include "driver/queries.h"

namespace launchcheck {

void Machine::find_driver() const {
    const auto loaded = Driver::loaded();
    driver_ = loaded ? std::make_shared<Driver>(*loaded) : nullptr;
    context_getter_ = loaded ? loaded->current_context.address() : nullptr;
}

std::shared_ptr<const Driver> Machine::driver() const {
    const std::scoped_lock lock{mutex_};
    if (!driver_) find_driver();
    if (!driver_) throw std::runtime_error{"the process calls CUDA, but has not loaded libcuda.so.1"};
    return driver_;
}

void Machine::libraries_unloaded() {
    const std::scoped_lock lock{mutex_};
    if (driver_) find_driver();
}

const Device* Machine::current_device() const {
    const auto index = driver()->current_device.ask<CUdevice>();
    return index ? device_at(*index) : nullptr;
}

const Device* Machine::device_at(int index) const {
    std::unique_lock lock{mutex_};
    if (const auto found = devices_.find(index); found != devices_.end()) return &found->second;
    lock.unlock();
    const auto device = query_device(*driver(), index);
    lock.lock();
    return device ? &devices_.try_emplace(index, *device).first->second : nullptr;
}

}  // namespace launchcheck
