#include "dryrun/engine/memory.h"

#include <algorithm>

#include "model/arguments.h"
#include "model/terms.h"
#include "model/text.h"

namespace launchcheck::ptx {

namespace {

constexpr unsigned largest_cell = sizeof(Bits);
constexpr std::size_t most_cells = 2048;  // A cell takes 300 bytes, in each warp.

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
    if (cell != cells_.end() && cell->second.size == size) return into.blend(cell->second.value, lanes);
    into.blend(pieced_together(address, size, lanes), lanes);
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

Areas::Areas(const Scene& scene) : scene_{scene} {
    constexpr std::uint64_t alignment = 1024;
    constexpr std::uint64_t most_shared = 2 << 20;
    constexpr std::uint64_t most_private = 1 << 20;
    constexpr Bits parameters_base = 1 << 29;  // Triton takes an argument's address in 32 bits.
    Bits next_private = 1 << 30;
    Bits next_global = Bits{0x7e} << 56;
    for (const auto& variable : scene.program.variables) {
        auto& area = areas_.emplace_back(Area{variable.space, next_global += Bits{1} << 40, variable.size, &variable});
        if (area.space == Space::shared) {
            area.base = shared_base + shared_bytes_;
            area.size = variable.size.value_or(scene.launch.granted_shared());
            if (*area.size > most_shared - shared_bytes_) area.size.reset();
            shared_bytes_ += to_dimension(round_up(area.size.value_or(0), alignment));
        } else if (area.is_private()) {
            area.base = next_private;
            area.size = std::min(variable.size.value_or(0), next_private >> 31 == 0 ? most_private : 0);
            next_private += round_up(*area.size + 1, alignment);
        } else if (area.space == Space::parameters) {
            area.base = parameters_base;
            area.size = parameter_bytes(scene.program.parameters);
        }
        const auto data = std::ranges::find(scene.data, variable.symbol, &BufferData::variable);
        if (data != scene.data.end() && !variable.symbol.empty()) area.data = &*data;
        if (area.size.value_or(0) != 0)
            places_.insert({area.base, *area.size, static_cast<std::uint16_t>(areas_.size() - 1)});
    }
}

std::uint16_t Areas::add_buffer(Bits address, std::optional<std::uint32_t> argument) {
    const auto buffer = scene_.find_allocation(address);
    if (!buffer) return 0;
    const auto array = std::ranges::find(scene_.arrays, argument.value_or(nowhere), &GivenArray::parameter);
    areas_.push_back({Space::global, buffer->base, buffer->size, nullptr, argument,
                      array == scene_.arrays.end() ? nullptr : &*array, buffer->is_tensor});
    for (const auto& each : scene_.data) {
        auto& data = areas_.back().data;
        if (each.variable.empty() && each.extent().overlaps(*buffer) && (!data || each.extent().holds(address)))
            data = &each;
    }
    const auto number = static_cast<std::uint16_t>(areas_.size() - 1);
    if (buffer->size != 0 && !places_.holder_of(buffer->base)) places_.insert({buffer->base, buffer->size, number});
    return number;
}

std::uint16_t Areas::of_argument(std::uint32_t offset, Bits pointer) {
    const auto [entry, is_new] = by_argument_.try_emplace(offset);
    if (is_new) entry->second = add_buffer(pointer, offset);
    return entry->second;
}

std::uint16_t Areas::of_loaded(std::uint32_t instruction, Bits pointer) {
    constexpr std::size_t most_loaded = 4096;  // An area's number has 16 bits.
    if (const auto found = by_load_.find({instruction, pointer}); found != by_load_.end()) return found->second;
    const auto number = by_load_.size() < most_loaded ? add_buffer(pointer, std::nullopt) : std::uint16_t{0};
    if (number != 0) by_load_[{instruction, pointer}] = number;
    return number;
}

std::uint16_t Areas::holding(Bits address, Space space) {
    if (const auto* place = places_.holder_of(address)) return place->area;
    if ((space != Space::generic && space != Space::global) || searches_left_ == 0) return 0;
    --searches_left_;
    return add_buffer(address, std::nullopt);
}

std::uint16_t Areas::shared_from(std::size_t index) const {
    auto number = of_variable(to_dimension(scene_.program.variables.size() - 1));
    while (number != 0 && (areas_[number].space != Space::shared || areas_[number].base > shared_base + index))
        --number;
    return number;
}

std::string Areas::name_of(const Area& area) const {
    if (const auto* variable = area.variable) {
        const auto term =
            area.space == Space::shared && !variable->size ? terms_of(scene_.language).dynamic_shared : "";
        return term.empty() ? format("`{}`", variable->name) : std::string{term};
    }
    if (const auto* array = area.array)
        return array->address == area.base && array->dense_bytes() == area.size ? array->label
                                                                                : "the storage of " + array->label;
    const auto* noun = area.is_tensor ? "tensor" : "allocation";
    if (!area.argument) return format("the {} at {:#x}", noun, area.base);
    const auto& parameters = scene_.program.parameters;
    std::uint32_t index = 0;
    while (index + 1 < parameters.size() && parameters[index + 1].offset <= *area.argument) ++index;
    return format("the {} of ", noun) +
           to_text(Arguments::Word{index, *area.argument - parameters[index].offset, parameters[index].size});
}

}  // namespace launchcheck::ptx
