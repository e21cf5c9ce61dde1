#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "model/witness.h"
#include "runtime/streams/vector_clock.h"

namespace launchcheck {

// One end of a range of a kernel's footprint.
struct KernelAccess {
    std::string symbol;
    std::string memory;
    Sample sample;
};

// Bytes that a copy, a set or a kernel's thread is sure to touch.
struct MemoryAccess {
    Extent bytes;
    Extent reach;   // For a kernel, from its lowest to its highest access of this kind. Otherwise `bytes`.
    Extent buffer;  // The tensor or the allocation.
    AccessKind access_kind{};
    std::uint64_t value = 0;  // Two writes with the same value may write the same bytes.
    Position at;
    const Trace* trace = nullptr;
    std::string_view kind;                          // "copy" or "set".
    std::shared_ptr<const KernelAccess> by_kernel;  // In place of `kind`.

    bool fills_its_buffer() const { return access_kind == AccessKind::writes && reach.size >= buffer.size; }
};

// The latest accesses.
class AccessLog {
public:
    static constexpr std::size_t capacity = 4096;

    void add(MemoryAccess access) {
        const std::scoped_lock lock{mutex_};
        // Another thread may have been quicker to add a later one.
        const auto is_older = [&](const MemoryAccess& each) { return each.at.moment <= access.at.moment; };
        accesses_.insert(std::ranges::find_if(accesses_, is_older), std::move(access));
        if (accesses_.size() <= capacity) return;
        complete_since_ = std::max(complete_since_, accesses_.back().at.moment);
        accesses_.pop_back();
    }

    // Work at this moment may have written anywhere.
    void add_unknown(Moment at) {
        const std::scoped_lock lock{mutex_};
        complete_since_ = std::max(complete_since_, at);
    }

    // All accesses after this moment are here.
    Moment complete_since() const {
        const std::scoped_lock lock{mutex_};
        return complete_since_;
    }

    // `visit` returns whether to go on.
    template <class Visit>
    void newest_first(const Visit& visit) const {
        const std::scoped_lock lock{mutex_};
        for (const auto& access : accesses_) {
            if (!visit(access)) return;
        }
    }

private:
    mutable std::mutex mutex_;  // Guards the rest.
    std::deque<MemoryAccess> accesses_;
    Moment complete_since_ = 0;
};

}  // namespace launchcheck
