#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <type_traits>
#include <vector>

namespace launchcheck {

// Maps handles to values that outlive it. Any thread reads it without a lock, and the caller keeps writers apart.
template <class Value>
class HandleTable {
public:
    HandleTable() : current_{&tables_.emplace_back(std::size_t{1024})} {}

    const Value* find(const void* handle) const {
        return slot_for(*current_.load(std::memory_order_acquire), handle, [](Slot& slot, bool found) {
            return found ? slot.value.load(std::memory_order_acquire) : nullptr;
        });
    }

    void set(const void* handle, const Value* value) {
        if (!handle) return;
        if (2 * used_ >= tables_.back().size()) grow();
        insert(tables_.back(), handle, value);
    }

    void erase(const void* handle) {
        slot_for(tables_.back(), handle,
                 [](Slot& slot, bool) { slot.value.store(nullptr, std::memory_order_release); });
    }

private:
    struct Slot {
        std::atomic<const void*> handle;
        std::atomic<const Value*> value;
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

    void insert(Table& table, const void* handle, const Value* value) {
        slot_for(table, handle, [&](Slot& slot, bool found) {
            slot.value.store(value, std::memory_order_release);
            slot.handle.store(handle, std::memory_order_release);
            if (!found) ++used_;
        });
    }

    void grow() {
        const auto& old = tables_.back();
        auto& larger = tables_.emplace_back(2 * old.size());
        used_ = 0;
        for (const auto& slot : old) {
            if (const auto* value = slot.value.load()) insert(larger, slot.handle, value);
        }
        current_.store(&larger, std::memory_order_release);
    }

    std::deque<Table> tables_;  // A reader may still be in an older one. Together they are smaller than the newest.
    std::atomic<Table*> current_;
    std::size_t used_ = 0;
};

}  // namespace launchcheck
