#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "watch/checks/stream_races.h"
#include "watch/checks/unwritten_reads.h"

namespace launchcheck {

// Chooses the work that is held against earlier work. That is each copy and set, and a kernel's first launches and
// those that are dry-run. With several streams it is also the launches that closely follow such work.
class BetweenLaunches : public Step {
public:
    explicit BetweenLaunches(const Step& step) : Step{step} {}

    void on(const event::Transferred& transfer);
    void on(const event::KernelAccepted& accepted);
    void on(const event::ReplayAccepted& accepted);

private:
    bool is_due(const Trace* site);
    void watch_next_launches();
    bool takes_watched_launch();
    void judge(const Work& work, bool is_site_due);
    void judge_kernel(Work work, bool is_site_due);

    StreamRaces races_{*this};
    UnwrittenReads reads_{*this};
    std::mutex mutex_;
    std::map<const Trace*, std::uint64_t> visits_;
    std::atomic<int> launches_to_watch_ = 0;
};

}  // namespace launchcheck
