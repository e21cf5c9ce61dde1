#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "driver/driver.h"
#include "model/device.h"

namespace launchcheck {

// The process's driver and GPUs. Each is looked for when it is first needed.
class Machine {
public:
    // Throws if the process has none.
    std::shared_ptr<const Driver> driver() const;
    void libraries_unloaded();

    // Takes no lock. Null until `driver` has been called.
    auto* context_getter() const { return context_getter_.load(std::memory_order_relaxed); }

    // Null if the driver will not describe it.
    const Device* current_device() const;
    const Device* device_at(int index) const;

private:
    void find_driver() const;

    mutable std::atomic<decltype(cuCtxGetCurrent)*> context_getter_ = nullptr;
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const Driver> driver_;
    mutable std::map<int, Device> devices_;
};

}  // namespace launchcheck
