#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

class BufferOverrun : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& area = *access.area;
        if (witness || area.space == Space::shared || area.is_of_framework() || !access.actor.is_sure()) return;
        if (access.inside() != 0 && &area != last_in_bounds_) used_in_bounds_.insert(last_in_bounds_ = &area);
        for_each_lane(access.outside & ~access.wrapped, [&](unsigned lane) {
            if (witness) return;
            const auto address = area.base + access.offsets[lane];
            if (area.is_made_up() || !is_allocated(address + access.bytes - 1) || !is_allocated(address)) {
                witness =
                    witness_of(area.is_made_up() ? Witness::Kind::variable_overrun : Witness::Kind::buffer_overrun,
                               access, lane, *area.size);
            } else if (const auto [entry, is_new] = into_another_.try_emplace({!access.writes, area.argument});
                       is_new) {
                entry->second = {&area,
                                 witness_of(Witness::Kind::buffer_overrun_into_another, access, lane, *area.size)};
                entry->second.witness.is_certain = access.writes && !may_be_meant(access, lane);
            }
        });
    }

    // A pointer that is only a base for offsets may lie in any allocation.
    void conclude(std::uint64_t /*most_steps*/) override {
        for (const auto& [key, stray] : into_another_) {
            if (!witness && used_in_bounds_.contains(stray.area)) witness = stray.witness;
        }
    }

private:
    struct Stray {
        const Area* area = nullptr;
        Witness witness;
    };

    std::set<const Area*> used_in_bounds_;
    const Area* last_in_bounds_ = nullptr;
    std::map<std::pair<bool, std::optional<std::uint32_t>>, Stray> into_another_;  // The writes first, by argument.
};

}  // namespace launchcheck::ptx
