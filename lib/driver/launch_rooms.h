// Memory for what a launch's checks need beside its arguments. A room has a part on the host, which the GPU can write
// too, and may have a part of the same size on the GPU. The launch's own stream does the copies, so nothing waits.

#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "driver/launch_call.h"
#include "model/range_map.h"

namespace launchcheck {

class Room {
public:
    struct Arena;

    // Each room begins at a multiple of this, and a line of its own comes before it.
    static constexpr std::size_t line_bytes = 128;

    Room(std::shared_ptr<const Arena> arena, std::size_t offset) : arena_{std::move(arena)}, offset_{offset} {}

    char* host() const;
    CUdeviceptr host_for_gpu() const;
    CUdeviceptr device() const;

    // Whether the stream has passed all that was queued while the room was in use.
    bool has_ended() const;

private:
    std::shared_ptr<const Arena> arena_;
    std::size_t offset_;
};

// Lasts for one launch's or replay's call at most. As it ends, it has the stream mark the room's end.
class RoomInUse {
public:
    RoomInUse(std::shared_ptr<const Driver> driver, const LaunchCall& call, std::shared_ptr<const Room> room)
        : driver_{std::move(driver)}, call_{call}, room_{std::move(room)} {}
    RoomInUse(const RoomInUse&) = delete;
    RoomInUse& operator=(const RoomInUse&) = delete;
    ~RoomInUse();

    const std::shared_ptr<const Room>& room() const { return room_; }

    // From the host's part to the GPU's. False if the driver refuses.
    bool copy(std::size_t offset, std::size_t bytes) const;
    // From the program's memory on the GPU to the host's part. False likewise.
    bool fetch(std::size_t offset, Extent from) const;

private:
    std::shared_ptr<const Driver> driver_;
    LaunchCall call_;
    std::shared_ptr<const Room> room_;
};

// A room is used again once it has ended, and nobody holds it.
class LaunchRooms {
public:
    enum class Parts : std::uint8_t { host, host_and_gpu };

    // Each context gets so many bytes when it first needs a room.
    LaunchRooms(std::size_t arena_bytes, Parts parts) : arena_bytes_{arena_bytes}, parts_{parts} {}

    // Null if the call's context has no room left, or if the driver gives no memory.
    std::unique_ptr<RoomInUse> take(const std::shared_ptr<const Driver>& driver, const LaunchCall& call,
                                    std::size_t bytes);
    void context_ended(const void* context);

private:
    struct Taken {
        std::shared_ptr<const Room> room;
        std::size_t end = 0;
    };
    struct OfContext {
        std::shared_ptr<const Room::Arena> arena;
        std::map<std::size_t, Taken> taken;  // By their start.
        std::size_t next = 0;                // The end of the latest.

        std::optional<std::size_t> clear_space(std::size_t start, std::size_t bytes, std::size_t arena_bytes);
    };

    const std::size_t arena_bytes_;
    const Parts parts_;
    std::mutex mutex_;  // Guards the map.
    std::map<const void*, OfContext> contexts_;
};

}  // namespace launchcheck
