#include "dryrun/engine/memory.h"

#include <array>

namespace launchcheck::ptx {

namespace {

constexpr unsigned largest_cell = sizeof(Bits);
constexpr std::size_t most_cells = 2048;

}  // namespace

Value PrivateMemory::pieced_together(Bits address, unsigned size, Lanes lanes) const {
    Value whole{0};
    whole.separate();
    std::array<Lanes, largest_cell> has_byte{};
    for (auto cell = cells_.upper_bound(address - largest_cell); cell != cells_.end() && cell->first < address + size;
         ++cell) {
        const auto& value = cell->second.value;
        for (unsigned byte = 0; byte < size; ++byte) {
            const auto in_cell = address + byte - cell->first;
            if (in_cell >= cell->second.size) continue;
            has_byte[byte] |= value.known;
            if (value.varies()) whole.origins |= origin::any_index;
            for_each_lane(lanes & value.known, [&](unsigned lane) {
                whole.bits[lane] |= (value.at(lane) >> 8 * in_cell & 0xff) << 8 * byte;
            });
        }
    }
    for (unsigned byte = 0; byte < size; ++byte) whole.forget(~has_byte[byte]);
    whole.unify(lanes);
    return whole;
}

void PrivateMemory::load(Bits address, unsigned size, Lanes lanes, Value& into) const {
    const auto cell = cells_.find(address);
    cell != cells_.end() && cell->second.size == size ? into.blend(cell->second.value, lanes)
                                                      : into.blend(pieced_together(address, size, lanes), lanes);
}

std::size_t PrivateMemory::forget(Lanes lanes, Bits first, Bits end) {
    std::size_t count = 0;
    for (auto cell = cells_.lower_bound(first < largest_cell ? 0 : first - largest_cell);
         cell != cells_.end() && cell->first < end; ++count) {
        auto& value = cell->second.value;
        if (cell->first + cell->second.size > first) value.forget(lanes);
        cell = value.unknown == all_lanes ? cells_.erase(cell) : std::next(cell);
    }
    return count;
}

void PrivateMemory::store(Bits address, unsigned size, Lanes lanes, const Value& value) {
    forget(lanes, address, address + size);
    if ((lanes & ~value.unknown) == 0 || size > largest_cell || cells_.size() == most_cells) return;
    auto& cell = cells_[address];
    if (cell.size != size) cell.value.reset();
    cell.size = size;
    cell.value.blend(value, lanes);
}

}  // namespace launchcheck::ptx
