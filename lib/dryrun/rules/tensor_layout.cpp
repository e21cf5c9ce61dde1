// tensor-layout: the kernel walks a strided tensor as if it were dense: into its gaps, or just as it walks a tensor of
// other strides.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "dryrun/rules/rules.h"
#include "model/digest.h"
#include "model/symbol.h"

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

struct Walk {
    struct Step {
        std::int64_t stride = 0;
        std::uint64_t size = 0;
        std::uint64_t worth = 0;  // In the number of an element, counted row by row.
    };

    std::vector<Step> steps;  // The longest stride first.
    std::optional<Witness> first;
    std::optional<Witness> off_the_elements;
    std::int64_t end = 0;
    bool reads = false;
    bool writes = false;
    // Sums over all that was accessed, with who accessed it: of the places in memory, and of the elements' numbers.
    std::uint64_t places = 0;
    std::uint64_t numbers = 0;

    std::optional<std::uint64_t> number_at(std::int64_t offset) const {
        std::uint64_t number = 0;
        for (const auto& [stride, size, worth] : steps) {
            const auto index = static_cast<std::uint64_t>(offset / stride);
            if (index >= size) return std::nullopt;
            number += index * worth;
            offset %= stride;
        }
        return offset == 0 ? std::optional{number} : std::nullopt;
    }
};

// Nothing for a view that runs backwards, or whose elements overlap as sliding windows do.
std::optional<Walk> walk_of(const GivenArray& array) {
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

class TensorLayout : public RuleObserver {
public:
    explicit TensorLayout(Machine& its_machine) : RuleObserver{its_machine} {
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

    void access(const Access& access) override {
        const auto found = walks_.find(access.area->array);
        if (found == walks_.end() || !access.actor.is_sure()) return;
        const auto& array = *found->first;
        auto& walk = found->second;
        const auto& actor = access.actor;
        const std::int64_t element = array.type.bytes;
        if (!walk.first) walk.first = witness_of(access, first_of(actor.lanes));
        walk.reads = walk.reads || access.reads;
        walk.writes = walk.writes || access.writes;
        Digest block;
        for (const auto axis : axes) block.add(actor.block[axis]);
        for_each_lane(actor.lanes, [&](unsigned lane) {
            const auto who = block.value + (threads_share_data_ ? 0 : actor.warp * warp_size + lane);
            const auto begin = static_cast<std::int64_t>(access.area->base + access.offsets[lane] - array.address);
            walk.end = std::max(walk.end, begin + access.bytes);
            for (auto offset = begin - begin % element; begin >= 0 && offset < begin + access.bytes;
                 offset += element) {
                const auto number = walk.number_at(offset);
                walk.places += mixed(who, offset / element);
                walk.numbers += mixed(who, number.value_or(0));
                if (number || walk.off_the_elements) continue;
                walk.off_the_elements = witness_of(access, lane);
                walk.off_the_elements->offset = offset;
            }
        });
        machine.steps += access.bytes / element;
    }

    // A kernel that follows the strides may read into a gap and drop the value, but it does not end where a dense one
    // would.
    void conclude(std::uint64_t /*most_steps*/) override {
        for (const auto& [array, walk] : walks_) {
            const auto dense = static_cast<std::int64_t>(array->dense_bytes());
            const bool is_expanded =
                std::ranges::any_of(array->dimensions, [](auto each) { return each.size > 1 && each.stride == 0; });
            const bool ends_as_dense = walk.end == dense || (!is_expanded && walk.end > dense / 2 && walk.end < dense);
            const auto& witness = walk.off_the_elements;
            if (mistake || !witness || array->is_row_major() || !ends_as_dense) continue;
            explain(walk, *witness, format("as if it were dense, but its strides are {}", array->strides()),
                    format("For example, {} {} at byte {} from its start, where it has no element.",
                           to_text(witness->thread), witness->writes ? "writes" : "reads", witness->offset));
        }
        // A transposition on purpose accesses other places in the two, or within one block the same elements.
        for (const auto& [array, walk] : walks_) {
            for (const auto& [other, its_walk] : walks_) {
                const bool are_alike = walk.first && walk.places == its_walk.places && walk.numbers != its_walk.numbers;
                if (mistake || !are_alike || array->is_row_major() || !has_same_shape(*array, *other) ||
                    walk.off_the_elements || its_walk.off_the_elements || walk.writes == its_walk.writes)
                    continue;
                explain(
                    walk, *walk.first,
                    format("just as it walks {}, but their strides are {} and {}", other->label, array->strides(),
                           other->strides()),
                    "The two have one shape. But the same offset stands for another element in each, so the elements "
                    "change places.");
            }
        }
    }

private:
    void explain(const Walk& walk, const Witness& witness, const std::string& how, const std::string& note) {
        const auto& array = *witness.array;
        const auto mend = !walk.writes ? format("Pass a contiguous copy of {}", array.label)
                          : walk.reads
                              ? format("Pass a contiguous copy of {} and copy the result back", array.label)
                              : format("Allocate {} contiguous, with empty(shape) rather than empty_like", array.label);
        report(witness,
               advised(rule::tensor_layout,
                       format("{} walks {}, {}, {}", base_name(scene.kernel), array.label, array.type_and_shape(), how),
                       note, mend + ". Or give the kernel its strides."));
    }

    std::map<const GivenArray*, Walk> walks_;
    bool threads_share_data_ = false;
};

}  // namespace

Rule tensor_layout(Machine& machine) { return std::make_unique<TensorLayout>(machine); }

}  // namespace launchcheck::ptx
