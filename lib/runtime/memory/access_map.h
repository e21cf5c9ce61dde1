// Who has touched which bytes. All work comes here in the order in which it was given to its streams.
//
// A range of bytes keeps the accesses that later work could still race with. A new access takes the place of those
// that are in order before it and that it stands for: a read of the reads, and a write of the writes of its value. Two
// writes of one value are no race, so it takes two writes of different values to stand for any other access. A range
// usually has a write or two, and one read for each stream. Of a launch whose code we do not follow, only the pointers
// are kept.
//
// A buffer keeps which of its bytes nothing has written since it was allocated, and which bytes a grid that was too
// small has left undone. Nothing is kept for a buffer until work touches it.
//
// Where the map has no room or does not know, bytes count as written and work counts as ordered.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/kernels/kernel_record.h"
#include "runtime/memory/memory_map.h"
#include "runtime/streams/vector_clock.h"

namespace launchcheck {

struct PatchedFootprint;

// Bytes that a copy, a set or a kernel's thread is sure to touch.
struct MemoryAccess {
    Extent bytes;
    Extent reach;   // For a kernel, from its lowest to its highest access of this kind. Otherwise `bytes`.
    Extent buffer;  // The tensor or the allocation.
    AccessKind access_kind{};
    std::uint64_t value = 0;  // Two writes with the same value may write the same bytes.
    Position at;
    const Trace* trace = nullptr;
    std::string_view kind;                          // "copy" or "memset".
    std::shared_ptr<const KernelAccess> by_kernel;  // In place of `kind`.
    bool is_before_wait = false;                    // As in AccessRange.
    // If this is set, the access stands for whatever that launch turns out to do to the byte. Until then it counts as a
    // read that races with nothing.
    std::shared_ptr<const PatchedFootprint> patched;

    bool writes() const { return access_kind == AccessKind::writes; }
    bool fills_its_buffer() const { return writes() && reach.size >= buffer.size; }
};

// A pointer among the arguments of a launch whose accesses we do not know.
struct GivenPointer {
    Position at;
    const Trace* trace = nullptr;
    std::shared_ptr<KernelRecord> record;
    bool may_be_leftover = false;  // A large struct holds old pointers, among them those that were just in use.
    Extent buffer;                 // The tensor that it was meant for, if any.
    // The tensor's birth, if that came just before the launch and no other of its tensors is new.
    std::optional<Moment> only_writer_of;
};

struct NeverWritten : Unwritten {
    Allocation buffer;
    const Trace* filled_at = nullptr;
};

// A launch whose grid lacks threads.
struct ShortLaunch {
    std::shared_ptr<const CachedFootprint> cached;
    const Trace* trace = nullptr;
    std::vector<Extent> undone;  // The ends of what the missing threads would have written.
};

class AccessMap {
public:
    // Of ranges, of pointers and of buffers, each.
    static constexpr std::size_t most_entries = 1 << 15;

    AccessMap(const MemoryMap& memory, const StreamOrder& order) : memory_{memory}, order_{order} {}

    // The driver sees to it that earlier work on a new allocation's bytes has ended.
    void allocated(Extent bytes, Moment now);
    void tensor_allocated(Moment now);

    void add(const MemoryAccess& access);
    void add(std::uint64_t address, const GivenPointer& pointer);
    // True once the map has dropped work that may still be running, for lack of room.
    bool has_dropped() const { return has_dropped_; }

    // These two stop once `visit` returns true.
    template <class Visit>
    bool find_access(Extent bytes, const Visit& visit) {
        return std::ranges::any_of(ranges_.overlapping(bytes),
                                   [&](const Range& each) { return std::ranges::any_of(each.accesses, visit); });
    }

    template <class Visit>
    bool find_pointer(Extent bytes, const Visit& visit) const {
        return std::any_of(pointers_.lower_bound(bytes.base), pointers_.lower_bound(bytes.end()),
                           [&](const auto& each) { return std::ranges::any_of(each.second, visit); });
    }

    // A copy or a set writes these bytes.
    void write(Extent bytes, Position at, const Trace* trace);
    void may_write(Extent buffer, Position at);
    void may_write_anywhere(Position at);
    // False if all buffers count as written.
    bool has_unwritten() const { return newest_buffer_ > last_anywhere_; }
    // Changes whenever more bytes become unwritten or undone.
    std::uint64_t version() const { return version_; }

    // The parts of a range that nothing may have written since their buffer was allocated. Nothing if there are none.
    // With a stream, a launch counts as a writer only if it may come before that stream's latest work.
    std::optional<NeverWritten> never_written(Extent range, std::optional<StreamKey> before = {});

    // For before the short launch's own writes are added: whether it would be the only writer of its buffer's `end`.
    bool stays_undone(Extent end, const CachedFootprint& cached);
    // For after them.
    void leave_undone(ShortLaunch launch);
    // The launch that has left some of these bytes undone, which the map then forgets.
    std::optional<ShortLaunch> take_undone(Extent bytes);

private:
    struct Kept : MemoryAccess {
        std::optional<std::uint64_t> overwritten_with;  // The value of a write that is in order after it.
    };

    struct Range {
        std::uint64_t base = 0;
        std::uint64_t size = 0;
        std::vector<Kept> accesses;
    };

    struct Contents : Allocation {
        std::vector<Extent> unwritten;   // By copies and sets.
        std::vector<Position> launches;  // Each stream's first launch that may write the buffer.
        std::optional<std::uint64_t> filled;
        const Trace* filled_at = nullptr;
        std::optional<ShortLaunch> short_launch;
        Moment short_since = 0;  // The latest work that might write anywhere, as the short launch was added.
    };

    bool is_in_order_before(Position earlier, Position later) const;
    void drop_replaced(Range& range, const MemoryAccess& access) const;
    void split_at(std::uint64_t address);
    void make_room(Moment now);
    // Null unless only this process's streams can write the buffer at the address.
    Contents* contents_at(std::uint64_t address);
    // The same for work that writes the bytes, which counts as writing anywhere if they leave their buffer.
    Contents* written_contents(Extent bytes, Position at);
    ShortLaunch* short_launch_at(std::uint64_t address);

    const MemoryMap& memory_;
    const StreamOrder& order_;
    RangeMap<Range> ranges_;
    std::map<std::uint64_t, std::vector<GivenPointer>> pointers_;
    RangeMap<Contents> contents_;
    std::deque<Position> anywhere_;  // For each buffer, each stream's first work since then that may write anywhere.
    Moment last_anywhere_ = 0;
    Moment all_written_ = 0;  // Older buffers count as written, whatever the order.
    Moment newest_buffer_ = 0;
    std::uint64_t version_ = 0;
    bool has_dropped_ = false;
};

}  // namespace launchcheck
