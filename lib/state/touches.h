#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "model/footprint.h"
#include "state/stream_order.h"

namespace launchcheck {

// One end of a stretch of a kernel's footprint.
struct KernelAccess {
    std::string symbol;
    std::string memory;
    Sample sample;
};

// Bytes that a copy, a set or a kernel's thread is sure to touch.
struct Touch {
    Extent bytes;
    Extent reach;   // The same, but for a kernel: from the lowest to the highest byte that it was seen to touch so.
    Extent buffer;  // The tensor or the allocation.
    Deed deed{};
    std::uint64_t value = 0;  // Two writes with the same one may write the same.
    Position at;
    const Trace* trace = nullptr;
    std::string_view kind;                       // "copy" or "set".
    std::shared_ptr<const KernelAccess> access;  // In place of that.

    bool fills_its_buffer() const { return deed == Deed::writes && reach.size >= buffer.size; }
};

// The latest touches.
class Touches {
public:
    static constexpr std::size_t capacity = 4096;

    void add(Touch touch) {
        const std::scoped_lock lock{mutex_};
        // Another thread may have been quicker to add a later one.
        const auto is_older = [&](const Touch& each) { return each.at.moment <= touch.at.moment; };
        touches_.insert(std::ranges::find_if(touches_, is_older), std::move(touch));
        if (touches_.size() <= capacity) return;
        complete_since_ = std::max(complete_since_, touches_.back().at.moment);
        touches_.pop_back();
    }

    // Something has written we do not know what.
    void add_unknown(Moment at) {
        const std::scoped_lock lock{mutex_};
        complete_since_ = std::max(complete_since_, at);
    }

    // All touches after this moment are here.
    Moment complete_since() const {
        const std::scoped_lock lock{mutex_};
        return complete_since_;
    }

    // `visit` returns whether to go on.
    template <class Visit>
    void newest_first(const Visit& visit) const {
        const std::scoped_lock lock{mutex_};
        for (const auto& touch : touches_) {
            if (!visit(touch)) return;
        }
    }

private:
    mutable std::mutex mutex_;
    std::deque<Touch> touches_;
    Moment complete_since_ = 0;
};

}  // namespace launchcheck
