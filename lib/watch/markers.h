#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "state/launch_log.h"
#include "watch/inventory.h"
#include "watch/journal.h"

namespace launchcheck {

// --faults mark. Between the launches of a lane, which is a stream or its part in one capture, the GPU writes a number
// to host memory. Launches with no marker between them share a number.
class Markers {
public:
    Markers(Inventory& inventory, Journal& journal) : inventory_{inventory}, journal_{journal} {}

    struct LaneKey {
        StreamKey stream;
        std::uint64_t capture = 0;

        auto operator<=>(const LaneKey&) const = default;
    };

    // The launch's marker, which has no slot if the lane cannot be marked. `after` must follow.
    Marker before(LaneKey key, const LaunchCall& call);

    // With `defer`, the next marker waits for the next launch, and is left out if that overlaps this one.
    void after(LaneKey key, CUstream stream, bool defer);

    void stream_destroyed(CUstream stream);
    void context_ended(const void* context);

private:
    static constexpr std::size_t slots_per_context = 1 << 16;

    struct Slots {
        volatile std::uint32_t* host = nullptr;  // Never freed: logged launches point to it.
        CUdeviceptr device = 0;
        std::size_t used = 0;
    };
    struct Lane {
        const void* context = nullptr;
        Marker marker;
        CUdeviceptr address = 0;
        bool owes_marker = false;
        int in_driver = 0;  // A marker between two threads' calls would be in no known order with their launches.
    };

    Slots new_slots(const LaunchCall& call);
    Lane new_lane(LaneKey key, const LaunchCall& call);
    void advance(Lane& lane, CUstream stream);

    Inventory& inventory_;
    Journal& journal_;
    std::mutex mutex_;
    std::shared_ptr<const Driver> driver_;
    std::map<const void*, Slots> slots_;
    std::map<LaneKey, Lane> lanes_;
};

}  // namespace launchcheck
