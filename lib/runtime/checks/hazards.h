// Mistakes between launches: races between streams, and reads of memory that nothing has written.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "rules/stream_race.h"
#include "runtime/checks/earlier_work.h"

namespace launchcheck {

// Holds work against the latest work on other streams.
class StreamRaces {
public:
    explicit StreamRaces(const Check& check) : check_{check} {}

    // True if the work races. Where its site is due, launches of which we know only the arguments are looked at too.
    bool judge(const Work& work, bool is_site_due);

    // For a launch of which we know only the arguments.
    void judge_by_arguments(const Work& work);

private:
    struct Candidate {
        StreamRace race;
        Moment since = 0;
        std::shared_ptr<KernelRecord> unread;  // The side of which we know only the arguments.
    };

    template <class Conflicts>
    std::optional<MemoryAccess> unordered_access(Position later, const Conflicts& conflicts) const;
    std::optional<Candidate> with_accesses(const Work& work) const;
    std::optional<Candidate> with_logged_launches(const Work& work) const;
    std::optional<StreamRace::Ground> ground_against(const LoggedLaunch& launch, const Work& work,
                                                     const MemoryAccess& access) const;
    bool report(const Work& work, Candidate& candidate, bool is_site_due);

    const Check& check_;
    AccessLog launched_;
    std::mutex mutex_;  // Guards the next.
    // By the two sites. A pair has no finding while flags may have ordered it each time that it was judged.
    std::map<std::pair<const Trace*, const Trace*>, std::vector<Finding>> judged_;
};

// Finds work that reads global memory which nothing has written: uninitialized-read, or grid-too-small if a larger grid
// would have written it.
class UnwrittenReads {
public:
    explicit UnwrittenReads(const Check& check) : check_{check} {}

    void judge(const Work& work);

private:
    // A launch whose grid lacks threads, with the ends of what they would have written.
    struct ShortLaunch {
        Work work;
        std::vector<MemoryAccess> undone;
    };

    bool reads_undone(const Work& work);
    void report_short(const ShortLaunch& launch, const Work& reader, const MemoryAccess& read) const;
    bool reads_unwritten(const Work& work, const AccessRange& range) const;
    void keep_if_short(const Work& work);

    const Check& check_;
    std::atomic<bool> has_short_ = false;
    std::mutex mutex_;               // Guards the next.
    std::deque<ShortLaunch> short_;  // The newest first.
};

// Compares work with earlier work: each copy and set, each launch that is dry-run, and those that the sampler adds.
class BetweenLaunches : public Check {
public:
    explicit BetweenLaunches(const Check& check) : Check{check} {}

    void on(const event::Transferred& transfer);
    void on(const event::KernelAccepted& accepted);
    void on(const event::ReplayAccepted& accepted);

private:
    void judge(const Work& work, bool is_site_due);
    void judge_kernel(Work work, bool is_site_due);

    StreamRaces races_{*this};
    UnwrittenReads reads_{*this};
};

}  // namespace launchcheck
