// What the calls that have been read from the log add up to. Only the log's reader changes it.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/log/records.h"
#include "runtime/memory/access_map.h"

namespace launchcheck {

struct RecentLaunch {
    const void* handle = nullptr;        // A kernel's, or an executable graph's.
    const KnownKernel* known = nullptr;  // Null for a graph.
    Position at;
    Launch launch;
    const Trace* trace = nullptr;
    Marker marker;
    Moment previous_work = 0;
    std::string arguments;  // Their beginning. For a graph, where the copies since the last replay went.
    std::shared_ptr<const PatchedFootprint> patched;
};

// The latest launches of all threads. Any thread may read them.
class RecentLaunches {
public:
    // The driver lets about 1,024 launches wait on a stream, and a fault can take that long to surface.
    static constexpr std::size_t capacity = 16384;

    // `fill` sets each member of an entry. An old entry's string has its memory already.
    template <class Fill>
    void add(const Fill& fill) {
        const std::scoped_lock lock{mutex_};
        fill(count_ < capacity ? ring_.emplace_back() : ring_[count_ % capacity]);
        ++count_;
    }

    // `visit` returns whether to go on. False if it asked for a launch that is no longer kept.
    template <class Visit>
    bool newest_first(const Visit& visit) const {
        const std::scoped_lock lock{mutex_};
        for (std::size_t age = 1; age <= ring_.size(); ++age) {
            if (!visit(ring_[(count_ - age) % capacity])) return true;
        }
        return count_ <= capacity;
    }

private:
    mutable std::mutex mutex_;  // Guards the rest.
    std::vector<RecentLaunch> ring_;
    std::uint64_t count_ = 0;
};

// Other threads may read all but the accesses, once they have let the reader catch up.
struct LogHistory {
    MemoryMap memory;
    StreamOrder order;
    AccessMap accesses{memory, order};
    RecentLaunches launches;
    Moment latest_work = 0;  // On any stream.
    const Trace* latest_site = nullptr;
};

// A copy, a set, a launch or a graph's node, as the checks get it from the reader.
struct Work {
    Position at;
    const Trace* trace = nullptr;
    std::vector<MemoryAccess> accesses;  // Those that are sure.

    // The rest is for a kernel.
    std::shared_ptr<KernelRecord> record;
    const KnownKernel* known = nullptr;
    Launch launch;
    Arguments arguments;
    // Two launches with the same digest have the same dry run: a handle or an address that has come back for something
    // else gives another digest. It is only for a kernel that is dry-run.
    Digest digest;
    const LaunchDetails* details = nullptr;
    std::shared_ptr<const CachedFootprint> cached;
    std::optional<Moment> previous_work;  // On any stream.
    std::shared_ptr<const PatchedFootprint> patched;
};

}  // namespace launchcheck
