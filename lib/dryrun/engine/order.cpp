#include "dryrun/engine/order.h"

#include <algorithm>

namespace launchcheck::ptx {
namespace {

void raise_to(Time* times, const Time* others, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) times[i] = std::max(times[i], others[i]);
}

}  // namespace

void join_clocks(VectorClock& clock, const VectorClock& other) {
    clock.resize(std::max(clock.size(), other.size()));
    raise_to(clock.data(), other.data(), other.size());
}

void Order::begin(std::uint32_t warps, bool lanes_are_in_step) {
    beginning_ = ++now_;
    warps_ = warps;
    lanes_are_in_step_ = lanes_are_in_step;
    seen_.assign(std::size_t{warps} * warps, 0);
    met_.clear();
}

void Order::release(std::uint32_t warp, VectorClock& clock) {
    clock.resize(warps_);
    raise_to(clock.data(), &seen_[warp * warps_], warps_);
    clock[warp] = ++now_;
}

void Order::acquire(std::uint32_t warp, const VectorClock& clock) {
    raise_to(&seen_[warp * warps_], clock.data(), clock.size());
}

void Order::join_lanes(std::uint32_t warp, Lanes lanes) {
    met_.resize(std::size_t{warps_} * warp_size);
    auto* const own = &met_[warp * warp_size];
    std::array<Time, warp_size> common{};
    ++now_;
    for_each_lane(lanes, [&](unsigned lane) { raise_to(common.data(), own[lane].data(), warp_size); });
    for_each_lane(lanes, [&](unsigned lane) { common[lane] = now_; });
    for_each_lane(lanes, [&](unsigned lane) { own[lane] = common; });
}

}  // namespace launchcheck::ptx
