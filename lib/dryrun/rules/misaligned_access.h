#pragma once

#include <algorithm>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// Of a variable's address we know only what its declaration promises.
class MisalignedAccess : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    void access(const Access& access) override {
        const auto& area = *access.area;
        const auto low_bits =
            std::min<Bits>(access.alignment, area.variable ? area.variable->alignment : access.alignment) - 1;
        if (witness || (access.low_bits & low_bits) == 0) return;
        const auto lanes = lanes_where(
            access.inside(), [&](unsigned lane) { return ((area.base + access.offsets[lane]) & low_bits) != 0; });
        if (lanes != 0 && is_sure(access.actor))
            witness = witness_of(Witness::Kind::misaligned_access, access, first_of(lanes), access.alignment);
    }
};

}  // namespace launchcheck::ptx
