#pragma once

#include <cstdint>

#include "dryrun/rules/check.h"

namespace launchcheck::ptx {

// Of the first place where an index wraps, it keeps the block's last thread.
class IndexOverflow : public RuleObserver {
public:
    using RuleObserver::RuleObserver;

    // A hash also multiplies an index until it wraps, and may be compared with a threshold, but by far more than a
    // stride.
    void wrapped(const Actor& actor, const Wrap& wrap, bool is_address) override {
        constexpr std::uint64_t largest_stride = 1024;
        const auto lane = last_of(actor.lanes);
        const auto meant = wrap.meant[lane];
        const auto threads = saturating_product(scene.launch.grid.volume(), scene.launch.block.volume());
        if ((!is_address && meant / threads > largest_stride) || !is_sure(actor)) return;
        if (witness && (witness->thread.block != actor.block || place_ != wrap.place || warp_ >= actor.warp)) return;
        place_ = wrap.place;
        warp_ = actor.warp;
        witness = {Witness::Kind::index_overflow, thread_of(actor, lane), scene.program.location_of(wrap.place),
                   static_cast<std::int64_t>(meant), static_cast<std::int64_t>(extended(meant, {32, wrap.is_signed}))};
    }

private:
    std::uint32_t place_ = 0;
    std::uint32_t warp_ = 0;
};

}  // namespace launchcheck::ptx
