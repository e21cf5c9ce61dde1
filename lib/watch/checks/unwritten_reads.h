#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "watch/checks/work.h"

namespace launchcheck {

// Finds work that reads global memory which nothing has written: uninitialized-read, or grid-too-small if a larger grid
// would have written it.
class UnwrittenReads {
public:
    explicit UnwrittenReads(const Step& step) : step_{step} {}

    void judge(const Work& work);

private:
    // A launch whose grid lacks threads, with the ends of what they would have written.
    struct ShortLaunch {
        Work work;
        std::vector<Touch> undone;
    };

    bool reads_undone(const Work& work);
    void report_short(const ShortLaunch& launch, const Work& reader, const Touch& read) const;
    bool reads_unwritten(const Work& work, const Stretch& stretch) const;
    void keep_if_short(const Work& work);

    const Step& step_;
    std::atomic<bool> has_short_ = false;
    std::mutex mutex_;
    std::deque<ShortLaunch> short_;  // The newest first.
};

}  // namespace launchcheck
