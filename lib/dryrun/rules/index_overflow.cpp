// index-overflow: an index wraps at 32 bits, and is used in an address or a bounds check.

#include <cstdint>

#include "dryrun/rules/rules.h"

namespace launchcheck::ptx {
namespace {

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
        if (mistake && (mistake->witness.thread.block != actor.block || place_ != wrap.place || warp_ >= actor.warp))
            return;
        place_ = wrap.place;
        warp_ = actor.warp;
        const Witness witness{.thread = thread_of(scene, actor, lane),
                              .location = scene.program.location_of(wrap.place)};
        report(witness, advised(rule::index_overflow,
                                format("in {}, a 32-bit index wraps: {} becomes {}", to_text(witness.thread),
                                       static_cast<std::int64_t>(meant),
                                       static_cast<std::int64_t>(extended(meant, {32, wrap.is_signed}))),
                                format("The grid has {}, and the index is used in an address or a bounds check.",
                                       counted(threads, "thread")),
                                format("Widen it before the multiplication, as in {}.", terms.wide_index)));
    }

private:
    std::uint32_t place_ = 0;
    std::uint32_t warp_ = 0;
};

}  // namespace

Rule index_overflow(Machine& machine) { return std::make_unique<IndexOverflow>(machine); }

}  // namespace launchcheck::ptx
