#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <set>
#include <vector>

#include "model/device.h"
#include "model/envelope.h"
#include "model/kernel.h"

namespace launchcheck {

struct KnownKernel {
    Envelope envelope;
    const Device* device = nullptr;
    Kernel kernel;  // Without its name, so that kernels with the same limits share one entry.

    auto operator<=>(const KnownKernel&) const = default;
};

// The facts last seen for each kernel handle, which any thread reads without a lock. They only decide whether a launch
// deserves a closer look, so one that is out of date costs time but never gives a wrong finding.
class KnownKernels {
public:
    KnownKernels();

    // The result stays valid for as long as this table does.
    const KnownKernel* find(const void* handle) const {
        return slot_for(*current_.load(std::memory_order_acquire), handle, [](Slot& slot, bool found) {
            return found ? slot.known.load(std::memory_order_acquire) : nullptr;
        });
    }

    void remember(const void* handle, KnownKernel known);
    void forget(const void* handle);

private:
    struct Slot {
        std::atomic<const void*> handle;
        std::atomic<const KnownKernel*> known;
    };
    // Open addressing, at most half full. A handle keeps its slot once it has one.
    using Table = std::vector<Slot>;

    // Calls `use` with the handle's slot, or with the free one that it would take.
    template <class Use>
    static std::invoke_result_t<Use, Slot&, bool> slot_for(Table& table, const void* handle, Use use) {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
        for (auto index = reinterpret_cast<std::uintptr_t>(handle) * golden_ratio >> 32;; ++index) {
            auto& slot = table[index & (table.size() - 1)];
            const auto* holder = slot.handle.load(std::memory_order_acquire);
            if (!holder || holder == handle) return use(slot, holder != nullptr);
        }
    }

    void insert(Table& table, const void* handle, const KnownKernel* known);
    void grow();

    std::mutex writing_;
    std::deque<Table> tables_;  // A reader may still be in an older one. Together they are smaller than the newest.
    std::atomic<Table*> current_;
    std::size_t used_ = 0;
    std::set<KnownKernel> values_;
};

}  // namespace launchcheck
