#include "dryrun/rules/tensor_layout.h"

#include <algorithm>
#include <utility>

#include "model/digest.h"

namespace launchcheck::ptx {
namespace {

bool has_same_shape(const GivenArray& one, const GivenArray& other) {
    constexpr auto size = &GivenArray::Dimension::size;
    return std::ranges::equal(one.dimensions, other.dimensions, {}, size, size);
}

std::uint64_t mixed(std::uint64_t who, std::uint64_t what) {
    Digest digest{who};
    for (const auto word : {what, what, who}) digest.add(word);
    return digest.value;
}

}  // namespace

// Nothing for a view that runs backwards, or whose elements overlap as sliding windows do.
std::optional<TensorLayout::Walk> TensorLayout::walk_of(const GivenArray& array) {
    Walk walk;
    auto worth = array.elements();
    if (worth < 2) return std::nullopt;
    for (const auto [size, stride] : array.dimensions) {
        worth /= size;
        if (size > 1 && stride != 0) walk.steps.push_back({stride, size, worth});
    }
    std::ranges::sort(walk.steps, {}, &Walk::Step::stride);
    std::int64_t span = array.type.bytes;
    for (const auto& step : walk.steps) {
        if (step.stride < span) return std::nullopt;
        span += step.stride * static_cast<std::int64_t>(step.size - 1);
    }
    std::ranges::reverse(walk.steps);
    return walk;
}

std::optional<std::uint64_t> TensorLayout::Walk::number_at(std::int64_t offset) const {
    std::uint64_t number = 0;
    for (const auto& [stride, size, worth] : steps) {
        const auto index = static_cast<std::uint64_t>(offset / stride);
        if (index >= size) return std::nullopt;
        number += index * worth;
        offset %= stride;
    }
    return offset == 0 ? std::optional{number} : std::nullopt;
}

TensorLayout::TensorLayout(Machine& its_machine) : RuleObserver{its_machine} {
    for (const auto& array : scene.arrays) {
        const auto is_strided_alike = [&](const GivenArray& each) {
            return !each.is_row_major() && has_same_shape(each, array);
        };
        if (auto walk = std::ranges::any_of(scene.arrays, is_strided_alike) ? walk_of(array) : std::nullopt)
            walks_[&array] = std::move(*walk);
    }
    threads_share_data_ = !walks_.empty() && std::ranges::any_of(scene.program.code, [](const Instruction& each) {
        return each.has(trait::joins_lanes | trait::joins_warps);
    });
}

void TensorLayout::access(const Access& access) {
    const auto found = walks_.find(access.area->array);
    if (found == walks_.end() || !access.actor.is_sure()) return;
    const auto& array = *found->first;
    auto& walk = found->second;
    const auto& actor = access.actor;
    const std::int64_t element = array.type.bytes;
    if (!walk.first) walk.first = witness_of(Witness::Kind::walked_alike, access, first_of(actor.lanes), 0);
    walk.writes = walk.writes || access.writes;
    Digest block;
    for (const auto axis : axes) block.add(actor.block[axis]);
    for_each_lane(actor.lanes, [&](unsigned lane) {
        const auto who = block.value + (threads_share_data_ ? 0 : actor.warp * warp_size + lane);
        const auto begin = static_cast<std::int64_t>(access.area->base + access.offsets[lane] - array.address);
        walk.end = std::max(walk.end, begin + access.bytes);
        for (auto offset = begin - begin % element; begin >= 0 && offset < begin + access.bytes; offset += element) {
            const auto number = walk.number_at(offset);
            walk.places += mixed(who, offset / element);
            walk.numbers += mixed(who, number.value_or(0));
            if (number || walk.off_the_elements) continue;
            walk.off_the_elements = witness_of(Witness::Kind::dense_walk, access, lane, 0);
            walk.off_the_elements->value = offset;
        }
    });
    machine.steps += access.bytes / element;
}

// A kernel that follows the strides may read into a gap and drop the value, but it does not end where a dense one
// would.
void TensorLayout::conclude(std::uint64_t /*most_steps*/) {
    for (const auto& [array, walk] : walks_) {
        const auto dense = static_cast<std::int64_t>(array->dense_bytes());
        const bool is_expanded =
            std::ranges::any_of(array->dimensions, [](auto each) { return each.size > 1 && each.stride == 0; });
        const bool ends_as_dense = walk.end == dense || (!is_expanded && walk.end > dense / 2 && walk.end < dense);
        if (!witness && !array->is_row_major() && ends_as_dense) witness = walk.off_the_elements;
    }
    // A transposition on purpose touches other places in the two, or within one block the same elements.
    for (const auto& [array, walk] : walks_) {
        for (const auto& [other, its_walk] : walks_) {
            const bool are_alike = walk.first && walk.places == its_walk.places && walk.numbers != its_walk.numbers;
            if (witness || !are_alike || array->is_row_major() || !has_same_shape(*array, *other) ||
                walk.off_the_elements || its_walk.off_the_elements || walk.writes == its_walk.writes)
                continue;
            witness = walk.first;
            witness->other_array = *other;
        }
    }
}

}  // namespace launchcheck::ptx
