// stream-race: holds work against the work on other streams that the map of accesses has.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "rules/stream_race.h"
#include "runtime/check.h"
#include "runtime/log/history.h"

namespace launchcheck {

bool conflict(const MemoryAccess& one, const MemoryAccess& other);

StreamRace::Caller caller_in(const Trace* trace);

StreamRace::Side side_of(const GivenPointer& launch);
StreamRace::Side side_of(const MemoryAccess& access);
// For a launch of which we know only the arguments.
StreamRace::Side side_of(const Work& launch);
// `named` gives the buffer its name.
StreamRace race_over(Extent bytes, const MemoryAccess& named, StreamRace::Side earlier, StreamRace::Side later);
StreamRace race_between(const MemoryAccess& earlier, const MemoryAccess& later);

// A race is put into words once for its sites. After that its findings are only counted again.
class ReportedRaces {
public:
    using Sites = std::pair<const Trace*, const Trace*>;

    // `report` returns the findings that it has reported.
    template <class Report>
    void add(Journal& journal, Sites sites, const Report& report) {
        constexpr std::size_t most_kept = 4096;
        if (const auto known = by_sites_.find(sites); known != by_sites_.end()) return journal.add(known->second);
        if (by_sites_.size() == most_kept) by_sites_.clear();
        by_sites_[sites] = report();
    }

private:
    std::map<Sites, std::vector<Finding>> by_sites_;
};

class StreamRaces : Check {
public:
    StreamRaces(const Check& check, LogHistory& history) : Check{check}, history_{history} {}

    // For work that may wait for a value in memory, or set one that other work waits for. `kernel` may be null.
    void add_flags(Position at, const LoadedKernel* kernel);
    // Whether flags may order the latest work against what was given since a moment, or is yet to be given. Launches of
    // the `accused` kernels do not count.
    bool may_be_ordered_by_flags(Moment since, std::array<const LoadedKernel*, 2> accused = {}) const;

    void tensor_freed(std::uint64_t base, Moment now) { frees_[slot_of(base)] = {base, now, history_.latest_site}; }

    // Holds the work's accesses against the map, and adds them to it. True if the work races.
    bool judge(const Work& work);
    // The same for a launch of which we know only the arguments. The pointers of a graph's node are not added.
    bool judge_by_arguments(const Work& work, bool is_node = false);

    // The rest is for a race that shows only later. Of these sides we do not follow the code.
    using Unread = std::array<std::shared_ptr<KernelRecord>, 2>;
    bool may_be_ordered_by_others(Moment since, const Unread& unread) const;
    void report(const Work& work, StreamRace& race, bool may_be_ordered);

private:
    struct Candidate {
        StreamRace race;
        Moment since = 0;
        Unread unread;
    };

    // To unwind each free would slow the program, so a free is placed by the work before it.
    struct Free {
        std::uint64_t base = 0;
        Moment at = 0;
        const Trace* after = nullptr;
    };

    static constexpr unsigned free_bits = 10;
    static std::size_t slot_of(std::uint64_t base) { return base * Digest::factor >> (64 - free_bits); }

    bool may_race(Position earlier, Position later) const;
    std::optional<Candidate> with_accesses(const MemoryAccess& access) const;
    std::optional<Candidate> with_pointers(const Work& work, const MemoryAccess& access) const;
    std::optional<Candidate> with_previous_owner(const Tensor& tensor, const Work& work,
                                                 const MemoryAccess* access) const;
    std::optional<Candidate> with_only_writer(const Work& work, const Arguments::Word& word, Extent buffer) const;
    std::optional<Candidate> with_whole_write(const Work& work, std::uint64_t pointer, Extent buffer) const;
    bool is_only_writer(const GivenPointer& launch, Extent buffer) const;
    bool shares_other_buffer(const Work& work, Extent buffer, Moment launch) const;
    bool has_no_other_writer(const Work& work, const MemoryAccess& access, Position launch) const;
    void report(const Work& work, Candidate& candidate);

    LogHistory& history_;
    std::map<std::pair<const LoadedKernel*, StreamKey>, Moment> flags_;  // The latest such work of each.
    // A launch's pointers. Its memory serves launch after launch.
    std::vector<std::pair<Arguments::Word, Extent>> given_;
    std::array<Free, 1 << free_bits> frees_;
    Moment finished_flags_ = 0;  // The latest of those that were dropped.
    // Each stream's latest launch whose arguments were too long for the log.
    std::map<StreamKey, GivenPointer> cut_short_;
    ReportedRaces reported_;
};

}  // namespace launchcheck
