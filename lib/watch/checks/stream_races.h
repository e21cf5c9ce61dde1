#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "rules/stream_race.h"
#include "watch/checks/work.h"

namespace launchcheck {

// Holds work against the latest work on other streams.
class StreamRaces {
public:
    explicit StreamRaces(const Step& step) : step_{step} {}

    // True if it races. With `reads_logs`, launches of which we know only the arguments are looked at too.
    bool judge(const Work& work, bool reads_logs);

    // For a launch of which we know only the arguments.
    void judge_by_arguments(const Work& work);

private:
    struct Candidate {
        StreamRace race;
        Moment since = 0;
        std::shared_ptr<KernelRecord> unread;  // The side of which we know only the arguments.
    };

    template <class Conflicts>
    std::optional<Touch> unordered_touch(Position later, const Conflicts& conflicts) const;
    std::optional<Candidate> with_touches(const Work& work) const;
    std::optional<Candidate> with_logged_launches(const Work& work) const;
    std::optional<StreamRace::Ground> ground_against(const LoggedLaunch& launch, const Work& work,
                                                     const Touch& touch) const;
    bool report(const Work& work, Candidate& candidate);

    const Step& step_;
    Touches launched_;
    std::mutex mutex_;
    // By the two sites. A pair that flags may order has no finding.
    std::map<std::pair<const Trace*, const Trace*>, std::vector<Finding>> judged_;
};

}  // namespace launchcheck
