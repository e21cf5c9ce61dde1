#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "state/kernel_registry.h"

namespace launchcheck {

// What is worked out once for a loaded kernel on an architecture, and forgotten some time after the kernel is unloaded.
template <class Value>
class PerKernel {
public:
    // `make` runs with no lock held, and gives a shared_ptr.
    template <class Make>
    std::shared_ptr<Value> at(const std::shared_ptr<KernelState>& state, const Device& device, Make make) {
        const std::pair key{state.get(), device.compute_capability};
        std::unique_lock lock{mutex_};
        if (const auto found = entries_.find(key); found != entries_.end() && !found->second.state.expired())
            return found->second.value;
        lock.unlock();
        auto value = make();
        lock.lock();
        if (entries_.size() >= next_sweep_) {
            std::erase_if(entries_, [](const auto& entry) { return entry.second.state.expired(); });
            next_sweep_ = 2 * entries_.size() + 16;
        }
        auto& entry = entries_[key];
        if (entry.state.expired()) entry = {state, std::move(value)};
        return entry.value;
    }

private:
    struct Entry {
        std::weak_ptr<KernelState> state;
        std::shared_ptr<Value> value;
    };

    std::mutex mutex_;
    std::map<std::pair<const KernelState*, ComputeCapability>, Entry> entries_;
    std::size_t next_sweep_ = 0;
};

}  // namespace launchcheck
