#include "driver/launch_rooms.h"

#include <atomic>

#include "driver/queries.h"

namespace launchcheck {

// An arena lasts as long as its context.
struct Room::Arena {
    Arena(std::shared_ptr<const Driver> its_driver, MappedMemory its_host, CUdeviceptr its_device)
        : driver{std::move(its_driver)}, host{its_host}, device{its_device} {}
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena() { unmap(*driver, host, true); }

    std::shared_ptr<const Driver> driver;
    MappedMemory host;
    CUdeviceptr device;
};

namespace {

std::shared_ptr<const Room::Arena> new_arena(const std::shared_ptr<const Driver>& driver, std::size_t bytes,
                                             LaunchRooms::Parts parts) {
    const RelaxedCapture relaxed{*driver};
    const auto host = map_for_gpu(*driver, bytes);
    if (host && parts == LaunchRooms::Parts::host) return std::make_shared<const Room::Arena>(driver, *host, 0);
    const auto device = host ? driver->allocate.ask<CUdeviceptr>(bytes) : std::nullopt;
    if (host && !device) unmap(*driver, *host, false);
    return device ? std::make_shared<const Room::Arena>(driver, *host, *device) : nullptr;
}

std::atomic_ref<std::uint32_t> end_mark_of(const Room& room) {
    return std::atomic_ref{*reinterpret_cast<std::uint32_t*>(room.host() - Room::line_bytes)};
}

}  // namespace

char* Room::host() const { return static_cast<char*>(arena_->host.host) + offset_; }
CUdeviceptr Room::host_for_gpu() const { return arena_->host.device + offset_; }
CUdeviceptr Room::device() const { return arena_->device + offset_; }
bool Room::has_ended() const { return end_mark_of(*this) != 0; }

RoomInUse::~RoomInUse() {
    const LaunchContext current{*driver_, call_};
    driver_->write_value(call_.stream, room_->host_for_gpu() - Room::line_bytes, 1, CU_STREAM_WRITE_VALUE_DEFAULT);
}

bool RoomInUse::copy(std::size_t offset, std::size_t bytes) const {
    const LaunchContext current{*driver_, call_};
    const RelaxedCapture relaxed{*driver_};
    return driver_->copy_to_device(room_->device() + offset, room_->host() + offset, bytes, call_.stream) ==
           CUDA_SUCCESS;
}

bool RoomInUse::fetch(std::size_t offset, Extent from) const {
    const LaunchContext current{*driver_, call_};
    const RelaxedCapture relaxed{*driver_};
    return driver_->copy_to_host(room_->host() + offset, from.base, from.size, call_.stream) == CUDA_SUCCESS;
}

// A kernel may run for ever, so the search goes round the rooms that are in use.
std::optional<std::size_t> LaunchRooms::OfContext::clear_space(std::size_t start, std::size_t bytes,
                                                               std::size_t arena_bytes) {
    for (auto other = taken.lower_bound(start); start + bytes <= arena_bytes;) {
        if (other == taken.end() || other->first >= start + bytes) return start;
        const auto& [room, end] = other->second;
        const bool is_free = room.use_count() == 1 && room->has_ended();
        if (!is_free) start = end;
        other = is_free ? taken.erase(other) : std::next(other);
    }
    return std::nullopt;
}

std::unique_ptr<RoomInUse> LaunchRooms::take(const std::shared_ptr<const Driver>& driver, const LaunchCall& call,
                                             std::size_t bytes) {
    const auto size = Room::line_bytes + round_up(bytes, Room::line_bytes);
    const LaunchContext current{*driver, call};
    const std::scoped_lock lock{mutex_};
    auto& rooms = contexts_[driver->current_context.ask<CUcontext>().value_or(nullptr)];
    if (!rooms.arena) rooms.arena = new_arena(driver, arena_bytes_, parts_);
    auto start = rooms.clear_space(rooms.next, size, arena_bytes_);
    if (!start) start = rooms.clear_space(0, size, arena_bytes_);
    if (!start || !rooms.arena) return nullptr;
    const auto room = std::make_shared<const Room>(rooms.arena, *start + Room::line_bytes);
    end_mark_of(*room) = 0;
    rooms.next = *start + size;
    rooms.taken[*start] = {room, rooms.next};
    return std::make_unique<RoomInUse>(driver, call, room);
}

void LaunchRooms::context_ended(const void* context) {
    const std::scoped_lock lock{mutex_};
    contexts_.erase(context);
}

}  // namespace launchcheck
