#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace launchcheck::ptx {

// A cell for each place in memory that is asked for. Neighbours are made together, as a sector.
template <class Cell, std::size_t SectorCells>
class Shadow {
public:
    // Null if there is no more room.
    Cell* at(std::uint64_t place) {
        if (place / SectorCells != last_key_) last_ = sector(last_key_ = place / SectorCells);
        return last_ ? last_ + place % SectorCells : nullptr;
    }

    std::size_t sectors() const { return count_; }

private:
    struct Slot {
        std::uint64_t key = 0;
        Cell* cells = nullptr;
    };

    Slot& slot_for(std::uint64_t key) {
        for (auto index = key * 0x9e3779b97f4a7c15 >> 40;; ++index) {
            auto& slot = slots_[index & (slots_.size() - 1)];
            if (slot.key == key || !slot.cells) return slot;
        }
    }

    [[gnu::noinline]] Cell* sector(std::uint64_t key) {
        constexpr std::size_t most_sectors = 1 << 14;
        constexpr std::size_t chunk_sectors = 32;
        if (auto* cells = slot_for(key).cells; cells || count_ == most_sectors) return cells;
        if (2 * count_ == slots_.size()) {
            for (const auto& old : std::exchange(slots_, std::vector<Slot>(4 * slots_.size()))) {
                if (old.cells) slot_for(old.key) = old;
            }
        }
        if (count_ % chunk_sectors == 0) chunks_.emplace_back(chunk_sectors * SectorCells);
        return (slot_for(key) = {key, &chunks_.back()[count_++ % chunk_sectors * SectorCells]}).cells;
    }

    std::vector<Slot> slots_ = std::vector<Slot>(128);
    std::vector<std::vector<Cell>> chunks_;
    std::size_t count_ = 0;
    std::uint64_t last_key_ = UINT64_MAX;
    Cell* last_ = nullptr;
};

}  // namespace launchcheck::ptx
