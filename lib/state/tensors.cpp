#include "state/tensors.h"

#include <algorithm>
#include <span>

#include "model/digest.h"

namespace launchcheck {

Tensor& Tensors::find_or_add(std::uint64_t base) {
    if (by_base_.size() >= next_purge_) {
        std::erase_if(by_base_, [](const auto& entry) { return entry.second.size == 0; });
        std::ranges::fill(recent_, nullptr);
        next_purge_ = 2 * by_base_.size() + most_spare;
    }
    return by_base_.try_emplace(base, Tensor{base}).first->second;
}

[[gnu::hot]] Tensor& Tensors::entry_at(std::uint64_t base) {
    if (recent_.empty()) recent_.resize(std::size_t{1} << slot_bits);
    auto*& recent = recent_[base * Digest::factor >> (64 - slot_bits)];
    if (!recent || recent->base != base) recent = &find_or_add(base);
    return *recent;
}

[[gnu::hot]] void Tensors::settle(std::size_t count) {
    for (const auto& tensor : std::span{young_}.first(count)) entry_at(tensor.base) = tensor;
    std::shift_left(young_.begin(), young_.begin() + young_count_, static_cast<std::ptrdiff_t>(count));
    young_count_ -= count;
}

Tensor* Tensors::holder_of(std::uint64_t address) {
    settle(young_count_);
    for (auto entry = by_base_.upper_bound(address); entry != by_base_.begin();) {
        auto& tensor = (--entry)->second;
        if (tensor.size != 0) return tensor.extent().holds(address) ? &tensor : nullptr;
    }
    return nullptr;
}

std::vector<Tensor> Tensors::remove_within(Extent range) {
    settle(young_count_);
    std::vector<Tensor> removed;
    for (auto entry = by_base_.lower_bound(range.base); entry != by_base_.end() && range.holds(entry->first); ++entry) {
        if (entry->second.size != 0) removed.push_back(std::exchange(entry->second, {entry->first}));
    }
    return removed;
}

bool Tensors::has_any_in(Extent range) {
    settle(young_count_);
    const auto first = by_base_.lower_bound(range.base);
    return first != by_base_.end() && range.holds(first->first);
}

std::vector<Tensor> Tensors::clear(Extent range) {
    std::vector<Tensor> live;
    if (has_any_in(range)) std::ranges::fill(recent_, nullptr);
    for (auto entry = by_base_.lower_bound(range.base); entry != by_base_.end() && range.holds(entry->first);) {
        if (entry->second.size != 0) live.push_back(entry->second);
        entry = by_base_.erase(entry);
    }
    return live;
}

}  // namespace launchcheck
