#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// The kernel does arithmetic on as many elements as an array has, but of another size or kind.
class ElementType : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto* array = access.area->array;
        if (!array || array->is_compiled_for || !access.actor.is_sure()) return;
        const auto& instruction = scene.program.code[access.actor.instruction];
        const NumberType type{instruction.number, instruction.form.type.bits / 8U};
        auto& use = uses_.try_emplace(array, Uses{{NumberKind::unknown, type.bytes}}).first->second;
        if (type.kind != NumberKind::unknown && !use.first) {
            use.first = witness_of(Witness::Kind::element_type, access, first_of(access.actor.lanes), 0);
            use.type.kind = type.kind;
        }
        use.is_mixed = use.is_mixed || (type != use.type && type != NumberType{NumberKind::unknown, use.type.bytes});
        for_each_lane(access.actor.lanes, [&](unsigned lane) {
            const auto offset = static_cast<std::int64_t>(access.area->base + access.offsets[lane] - array->address);
            use.end = std::max(use.end, offset + access.bytes);
            use.splits_elements = use.splits_elements || offset % array->type.bytes != 0;
        });
    }

    void conclude(std::uint64_t /*most_steps*/) override {
        for (const auto& [array, use] : uses_) {
            if (witness || !use.first || use.is_mixed || !differs(*array, use) || !has_as_many(*array, use)) continue;
            witness = use.first;
            witness->element = use.type;
        }
    }

private:
    struct Uses {
        NumberType type;
        std::optional<Witness> first;  // With arithmetic.
        std::int64_t end = 0;          // In bytes from the array's start.
        bool is_mixed = false;
        bool splits_elements = false;
    };

    // A compiler loads only that half of a number which it needs. Small numbers come in too many formats to tell.
    static bool differs(const GivenArray& array, const Uses& use) {
        if (use.type.bytes != array.type.bytes) return use.type.bytes > array.type.bytes || use.splits_elements;
        return array.type.bytes >= 4 && array.type.kind != NumberKind::unknown && use.type.kind != array.type.kind;
    }

    // In a loop over the grid, the last element may fall to a block that was not run. Then an argument must count them.
    bool has_as_many(const GivenArray& array, const Uses& use) const {
        const auto count = array.elements();
        const auto end = static_cast<std::int64_t>(count * use.type.bytes);
        const auto is_count = [&](const Parameter& each) {
            std::uint64_t value = 0;
            if (each.size <= sizeof value && each.offset + each.size <= scene.arguments.size())
                std::memcpy(&value, &scene.arguments[each.offset], each.size);
            return value == count;
        };
        return use.end == end || (scene.program.grid_size_read != 0 && use.end > end / 2 && use.end < end &&
                                  std::ranges::any_of(scene.program.parameters, is_count));
    }

    std::map<const GivenArray*, Uses> uses_;
};

}  // namespace launchcheck::ptx
