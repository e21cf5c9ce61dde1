#pragma once

#include <cstdint>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// It keeps the furthest, since that tells how much is needed.
class SharedOverrun : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& area = *access.area;
        if (area.space != Space::shared || access.outside == 0 || !access.actor.is_sure()) return;
        auto furthest = first_of(access.outside);
        for_each_lane(access.outside, [&](unsigned lane) {
            if (access.offsets[lane] > access.offsets[furthest]) furthest = lane;
        });
        const auto excess = access.offsets[furthest] + access.bytes - static_cast<std::int64_t>(*area.size);
        if (witness && excess <= witness->value + witness->bytes - witness->other) return;
        witness =
            witness_of(area.variable->size ? Witness::Kind::shared_overrun : Witness::Kind::dynamic_shared_overrun,
                       access, furthest, *area.size);
    }
};

}  // namespace launchcheck::ptx
