#include "runtime/memory/memory_map.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "model/digest.h"

namespace launchcheck {
namespace {

Allocation as_allocation(const Tensor& tensor) {
    return {tensor.base, tensor.size, Allocation::Kind::tensor, nullptr, tensor.born};
}

}  // namespace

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

[[gnu::hot]] void Tensors::enable_fast_path(std::size_t count) {
    for (const auto& tensor : std::span{young_}.first(count)) entry_at(tensor.base) = tensor;
    std::shift_left(young_.begin(), young_.begin() + young_count_, static_cast<std::ptrdiff_t>(count));
    young_count_ -= count;
}

Tensor* Tensors::holder_of(std::uint64_t address) {
    enable_fast_path(young_count_);
    for (auto entry = by_base_.upper_bound(address); entry != by_base_.begin();) {
        auto& tensor = (--entry)->second;
        if (tensor.size != 0) return tensor.extent().holds(address) ? &tensor : nullptr;
    }
    return nullptr;
}

std::vector<Tensor> Tensors::remove_within(Extent range) {
    enable_fast_path(young_count_);
    std::vector<Tensor> removed;
    for (auto entry = by_base_.lower_bound(range.base); entry != by_base_.end() && range.holds(entry->first); ++entry) {
        if (entry->second.size != 0) removed.push_back(std::exchange(entry->second, {entry->first}));
    }
    return removed;
}

bool Tensors::has_any_in(Extent range) {
    enable_fast_path(young_count_);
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

const Allocation* MemoryMap::holder_of(std::uint64_t address) const {
    const auto after = live_.upper_bound(address);
    return after != live_.begin() && std::prev(after)->second.holds(address) ? &std::prev(after)->second : nullptr;
}

void MemoryMap::clear_tensors(Extent range) {
    for (const auto& tensor : tensors_.clear(range)) add_to_digest(-range_digest(tensor));
}

void MemoryMap::keep_freed(const Allocation& allocation, const Freeing& freeing) {
    freed_.push_front({allocation, freeing});
    if (freed_.size() > freed_kept) freed_.pop_back();
    last_freed_ = freeing.at;
}

MemoryMap::Live::iterator MemoryMap::retire(Live::iterator entry, const Freeing& freeing) {
    const auto& allocation = entry->second;
    clear_tensors({allocation.base, allocation.size});
    keep_freed(allocation, freeing);
    add_to_digest(-range_digest(allocation));
    return live_.erase(entry);
}

void MemoryMap::allocated(const Allocation& allocation) {
    if (allocation.size == 0) return;
    const std::scoped_lock lock{mutex_};
    // Whatever stands there was freed unseen, or by a thread that has yet to tell us.
    const auto* first = holder_of(allocation.base);
    const auto* last = holder_of(allocation.base + allocation.size - 1);
    const auto begin = first ? first->base : allocation.base;
    const auto end = last ? last->base + last->size : allocation.base + allocation.size;
    live_.erase(live_.lower_bound(begin), live_.lower_bound(end));
    clear_tensors({begin, end - begin});
    live_[allocation.base] = allocation;
    add_to_digest(range_digest(allocation));
    lowest_ = std::min(lowest_, allocation.base);
    highest_ = std::max(highest_, allocation.base + allocation.size);
}

void MemoryMap::freed(std::uint64_t base, std::uint64_t size, Moment began, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    for (auto entry = live_.lower_bound(base); entry != live_.end() && entry->first - base < size;) {
        const bool stays = entry->second.born > began || entry->second.kind == Allocation::Kind::graph;
        entry = stays ? std::next(entry) : retire(entry, freeing);
    }
}

void MemoryMap::context_ended(const void* context, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    for (auto entry = live_.begin(); entry != live_.end();) {
        const bool ends = entry->second.context == context && entry->second.ends_with_context();
        entry = ends ? retire(entry, freeing) : std::next(entry);
    }
}

void MemoryMap::exported(std::uint64_t address) {
    const std::scoped_lock lock{mutex_};
    if (const auto* holder = holder_of(address)) live_.at(holder->base).is_exported = true;
}

void MemoryMap::code_unloaded() {
    const std::scoped_lock lock{mutex_};
    add_to_digest(Digest::factor);
}

std::optional<Freeing> MemoryMap::freeing_of(const Allocation& allocation) const {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find_if(freed_, [&](const Past& each) {
        return each.allocation.born == allocation.born && each.allocation.kind == allocation.kind &&
               each.allocation.base == allocation.base;
    });
    return found == freed_.end() ? std::nullopt : found->freeing;
}

std::shared_ptr<const RangeMap<Extent>> MemoryMap::allocations() const {
    auto all = std::make_shared<RangeMap<Extent>>();
    const std::scoped_lock lock{mutex_};
    for (const auto& [base, each] : live_) all->insert({base, each.size});
    return all;
}

std::optional<Allocation> MemoryMap::live_at(std::uint64_t address) const {
    const std::scoped_lock lock{mutex_};
    const auto* holder = holder_of(address);
    return holder ? std::optional{*holder} : std::nullopt;
}

std::optional<MemoryMap::Past> MemoryMap::at(std::uint64_t address, Moment moment) const {
    const std::scoped_lock lock{mutex_};
    if (address < lowest_ || address >= highest_) return std::nullopt;
    if (const auto* holder = holder_of(address); holder && holder->born <= moment) return Past{*holder};
    for (const auto& [allocation, freeing] : freed_) {
        if (!allocation.holds(address) || allocation.born > moment || allocation.kind == Allocation::Kind::tensor)
            continue;
        return Past{allocation, freeing->at <= moment ? freeing : std::nullopt};
    }
    return std::nullopt;
}

void MemoryMap::pool_reuses(Extent range) {
    const std::scoped_lock lock{mutex_};
    for (const auto& tensor : tensors_.remove_within(range)) add_to_digest(-range_digest(tensor));
}

void MemoryMap::graph_lost(const Tensor& tensor, const Freeing& freeing) {
    const std::scoped_lock lock{mutex_};
    keep_freed(as_allocation(tensor), freeing);
}

std::optional<Extent> MemoryMap::tensor_at(std::uint64_t address) const {
    const std::scoped_lock lock{mutex_};
    const auto* tensor = address >= lowest_ && address < highest_ ? tensors_.holder_of(address) : nullptr;
    return tensor ? std::optional{tensor->extent()} : std::nullopt;
}

std::optional<Extent> MemoryMap::innermost_at(std::uint64_t address) const {
    const auto allocation = live_at(address);
    if (!allocation) return std::nullopt;
    return tensor_at(address).value_or(Extent{allocation->base, allocation->size});
}

std::optional<Allocation> MemoryMap::private_at(std::uint64_t address) const {
    using enum Allocation::Kind;
    const std::scoped_lock lock{mutex_};
    const auto* holder = holder_of(address);
    if (!holder || holder->is_exported || (holder->kind != device && holder->kind != pooled)) return std::nullopt;
    if (!tensors_.has_any_in({holder->base, holder->size})) return *holder;
    const auto* inner = tensors_.holder_of(address);
    return inner && inner->is_new ? std::optional{as_allocation(*inner)} : std::nullopt;
}

bool MemoryMap::holds_tensors(Extent range) const {
    const std::scoped_lock lock{mutex_};
    return tensors_.has_any_in(range);
}

std::optional<Allocation> MemoryMap::give_to_graph(std::uint64_t address, Moment moment) {
    const std::scoped_lock lock{mutex_};
    auto* const tensor = holder_of(address) ? tensors_.holder_of(address) : nullptr;
    if (!tensor || tensor->is_of_capture || tensor->born > moment) return std::nullopt;
    tensor->is_in_graph = true;
    return as_allocation(*tensor);
}

}  // namespace launchcheck
