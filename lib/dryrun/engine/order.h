// What happens before what, among the threads of one cluster or block. Only barriers and exchanges give order.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "dryrun/engine/value.h"

namespace launchcheck::ptx {

using Time = std::uint32_t;
using VectorClock = std::vector<Time>;  // For each warp, the time before which its accesses are known to be done.

inline void raise_to(Time* times, const Time* others, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) times[i] = std::max(times[i], others[i]);
}

inline void join_clocks(VectorClock& clock, const VectorClock& other) {
    clock.resize(std::max(clock.size(), other.size()));
    raise_to(clock.data(), other.data(), other.size());
}

// A lane that signals to another warp does so for all of its own. That can only hide a race.
class Order {
public:
    void begin(std::uint32_t warps, bool lanes_are_in_step) {
        beginning_ = ++now_;
        warps_ = warps;
        lanes_are_in_step_ = lanes_are_in_step;
        seen_.assign(std::size_t{warps} * warps, 0);
        unsure_joins_.assign(warps, 0);
        met_.clear();
    }

    Time now() const { return now_; }
    Time beginning() const { return beginning_; }

    void release(std::uint32_t warp, VectorClock& clock) {
        clock.resize(warps_);
        raise_to(clock.data(), &seen_[warp * warps_], warps_);
        clock[warp] = ++now_;
    }
    void acquire(std::uint32_t warp, const VectorClock& clock) {
        raise_to(&seen_[warp * warps_], clock.data(), clock.size());
    }
    void join_warp(std::uint32_t warp) { seen_[warp * warps_ + warp] = ++now_; }
    // For an exchange whose branch or mask depends on data. It may or may not order the warp's lanes.
    void may_join_warp(std::uint32_t warp) { unsure_joins_[warp] = ++now_; }
    Time last_unsure_join(std::uint32_t warp) const { return unsure_joins_[warp]; }
    Time last_join(std::uint32_t warp) const { return seen_[warp * warps_ + warp]; }
    void join_lanes(std::uint32_t warp, Lanes lanes) {
        met_.resize(std::size_t{warps_} * warp_size);
        auto* const own = &met_[warp * warp_size];
        std::array<Time, warp_size> common{};
        ++now_;
        for_each_lane(lanes, [&](unsigned lane) { raise_to(common.data(), own[lane].data(), warp_size); });
        for_each_lane(lanes, [&](unsigned lane) { common[lane] = now_; });
        for_each_lane(lanes, [&](unsigned lane) { own[lane] = common; });
    }

    // Whether what a thread did at `time` is done before what `later` does now. Threads count from the first warp's.
    bool is_before(std::uint32_t thread, Time time, std::uint32_t later) const {
        const auto warp = thread / warp_size;
        const auto later_warp = later / warp_size;
        if (time < seen_[later_warp * warps_ + warp]) return true;
        if (warp != later_warp) return false;
        return thread == later || lanes_are_in_step_ || (!met_.empty() && time < met_[later][thread % warp_size]);
    }

private:
    Time now_ = 0;
    Time beginning_ = 0;
    std::uint32_t warps_ = 0;
    bool lanes_are_in_step_ = false;
    std::vector<Time> unsure_joins_;
    std::vector<Time> seen_;                        // A clock for each warp.
    std::vector<std::array<Time, warp_size>> met_;  // For each thread, a clock of its warp's lanes.
};

}  // namespace launchcheck::ptx
