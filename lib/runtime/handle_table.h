#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "model/digest.h"

namespace launchcheck {

// Maps handles to values that outlive it. Any thread reads it without a lock, and the caller keeps writers apart.
template <class Value>
class HandleTable {
public:
    HandleTable() : current_{&tables_.emplace_back(std::size_t{1024})} {}

    [[gnu::always_inline]] const Value* find(const void* handle) const {
        const auto [slot, is_its] = slot_for(*current_.load(std::memory_order_acquire), handle);
        if (!is_its) [[unlikely]]
            return nullptr;
        return slot.value.load(std::memory_order_acquire);
    }

    void set(const void* handle, const Value* value) {
        if (!handle) return;
        if (4 * used_ >= tables_.back().size()) grow();
        insert(tables_.back(), handle, value);
    }

    void erase(const void* handle) {
        slot_for(tables_.back(), handle).first.value.store(nullptr, std::memory_order_release);
    }

private:
    struct Slot {
        std::atomic<const void*> handle;
        std::atomic<const Value*> value;
    };
    // Open addressing, at most a quarter full, so that few handles need a second try. A handle keeps its slot once it
    // has one.
    using Table = std::vector<Slot>;

    // The handle's slot and true, or the free one that it would take.
    [[gnu::always_inline]] static std::pair<Slot&, bool> slot_for(Table& table, const void* handle) {
        const auto mask = table.size() - 1;
        auto index = reinterpret_cast<std::uintptr_t>(handle) * Digest::factor >> 32 & mask;
        const auto* holder = table[index].handle.load(std::memory_order_acquire);
        if (holder == handle) [[likely]]
            return {table[index], holder != nullptr};
        while (holder && holder != handle) {
            index = (index + 1) & mask;
            holder = table[index].handle.load(std::memory_order_acquire);
        }
        return {table[index], holder != nullptr};
    }

    void insert(Table& table, const void* handle, const Value* value) {
        const auto [slot, is_its] = slot_for(table, handle);
        slot.value.store(value, std::memory_order_release);
        slot.handle.store(handle, std::memory_order_release);
        if (!is_its) ++used_;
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
