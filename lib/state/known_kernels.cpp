#include "state/known_kernels.h"

namespace launchcheck {

KnownKernels::KnownKernels() : current_{&tables_.emplace_back(std::size_t{1024})} {}

void KnownKernels::insert(Table& table, const void* handle, const KnownKernel* known) {
    slot_for(table, handle, [&](Slot& slot, bool found) {
        slot.known.store(known, std::memory_order_release);
        slot.handle.store(handle, std::memory_order_release);
        if (!found) ++used_;
    });
}

void KnownKernels::grow() {
    const auto& old = tables_.back();
    auto& larger = tables_.emplace_back(2 * old.size());
    used_ = 0;
    for (const auto& slot : old) {
        if (const auto* known = slot.known.load()) insert(larger, slot.handle, known);
    }
    current_.store(&larger, std::memory_order_release);
}

void KnownKernels::remember(const void* handle, KnownKernel known) {
    if (!handle) return;
    known.kernel.symbol.clear();
    const std::scoped_lock lock{writing_};
    if (2 * used_ >= tables_.back().size()) grow();
    insert(tables_.back(), handle, &*values_.insert(std::move(known)).first);
}

void KnownKernels::forget(const void* handle) {
    const std::scoped_lock lock{writing_};
    slot_for(tables_.back(), handle, [](Slot& slot, bool) { slot.known.store(nullptr, std::memory_order_release); });
}

}  // namespace launchcheck
