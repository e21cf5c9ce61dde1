// The dry runs that wait for the copy of their launch's data. They are handed out in the order of their launches, so
// their findings do not depend on when a copy arrives. It is for the log's reader alone.
#pragma once

#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/check.h"
#include "runtime/data/data_sampler.h"
#include "runtime/log/history.h"

namespace launchcheck {

struct DataRun {
    std::shared_ptr<KernelRecord> record;
    Snapshot snapshot;      // Its data is empty if there is to be no dry run.
    std::string_view lack;  // As in DataCopy.
    Trace trace;
    bool is_instrumented = false;
};

class DataRuns : Check {
public:
    DataRuns(const Check& check, LogHistory& history) : Check{check}, history_{history} {}

    // Each launch comes here, and what else writes memory. With no bytes, that may be anywhere.
    void on_launch(const Work& work);
    void on_write(std::optional<Extent> bytes);

    // Whether the same launch had a copy, and nothing can have changed its data since.
    bool is_stood_for(const Work& work) const;
    // Why the launch has no data to run with. Nothing if it has.
    std::optional<std::string_view> lack_of(const Work& work);
    // For a launch that has.
    void add(const Work& work, DataRun run);

    std::size_t size() const { return waiting_.size(); }
    // Gives the copies a second to arrive.
    void await() const;
    // The oldest, if its copy has arrived. At the process's end, also if it has not.
    std::optional<DataRun> next(bool is_end);
    // For after its dry run.
    void charge(const DataRun& run, std::uint64_t steps);
    void renew_steps() { own_ = DataBudget{true}; }

private:
    struct Waiting {
        DataRun run;
        std::shared_ptr<const DataCopy> copy;
        std::uint64_t launch = 0;
        Digest digest;  // Of all but the data.
    };

    struct Unchanged {
        std::uint64_t launch = 0;  // Its digest.
        std::vector<Extent> data;
    };

    bool may_be_written_meanwhile(Extent bytes, Position launch);
    DataBudget& budget_of(const KernelRecord& record) { return record.identity().is_own ? own_ : others_; }

    LogHistory& history_;
    std::deque<Waiting> waiting_;
    std::deque<Unchanged> unchanged_;  // The oldest first.
    RecentDigests<8> harmless_;        // Launches that write none of those bytes.
    RecentDigests<10> checked_;        // Launches with their data.
    std::uint64_t launches_ = 0;
    DataBudget own_{true};
    DataBudget others_{false};
};

}  // namespace launchcheck
