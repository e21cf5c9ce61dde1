// Takes the snapshots of the launches that the sampler chooses, dry-runs them, and says how far they were followed. It
// is for the log's reader alone.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime/check.h"
#include "runtime/data/data_runs.h"
#include "runtime/data/launch_saver.h"
#include "runtime/log/history.h"

namespace launchcheck {

// Reports what dry runs find, once it is sure to matter. A graph's node is dry-run when it is given, while its buffers
// are as the program meant them, but the node may yet be changed. So its findings wait until a graph runs it as it was.
class DryRunCheck : Check {
public:
    DryRunCheck(const Check& check, const LogHistory& history, Sampler& sampler, DataRuns& data_runs)
        : Check{check}, memory_{history.memory}, sampler_{sampler}, data_runs_{data_runs} {}

    // For a launch or a node.
    void on_launch(const Work& work);
    void on_first_replay(const void* executable);
    // Dry-runs the launches that a refusal's fixes suggest.
    void try_fixes(std::vector<Finding>& findings, const FreshFacts& facts, const Arguments& arguments,
                   GivenValues given);
    // Dry-runs one launch whose data has arrived, or all. False if there was none.
    bool run_next_arrived(bool is_end);
    void run_arrived(bool is_end);
    // For when no launch is about to come.
    void deliver_all();
    void publish_counts(bool is_end);
    // From now on, a mistake or a gap that comes again is reported again.
    void end_region();

private:
    struct Found {
        std::vector<Finding> findings;
        Trace trace;
        std::string symbol;
        Launch launch;
        Arguments arguments;
        bool has_run = true;
        std::uint64_t region = 0;  // In which it began to wait for its replay.

        bool is_of(const GraphKernel& node) const;
    };

    // A grid that is too small is no mistake if the next launch does the rest.
    struct Waiting {
        Found found;
        Extent buffer;
        int launches_left = 1000;  // On other streams. A server may never end, nor come back to this stream.
    };

    void introduce(const std::shared_ptr<KernelRecord>& kernel);
    void add_counted(KernelRecord& record, KernelCoverage entry);
    Snapshot snapshot_of(KernelRecord& record, const LaunchFacts& facts, const Arguments& arguments,
                         const Sampler::Choice& choice) const;
    KernelCoverage coverage_after(KernelRecord& record, const std::vector<Extent>& buffers,
                                  const Outcome& outcome) const;
    void keep_findings(KernelRecord& record, const Snapshot& snapshot, Outcome& outcome);
    void log_run(const Snapshot& snapshot, const Outcome& outcome, std::chrono::steady_clock::time_point start) const;
    Outcome run_chosen(KernelRecord& record, const Snapshot& snapshot, const Arguments& arguments,
                       const Sampler::Choice& choice, bool has_memory_changed = false);
    bool ask_for_data(const Work& work, GivenValues given);
    void add_lack_of_data(KernelRecord& record, std::string_view lack);
    void account_for_obstacle(KernelRecord& record);
    void hold(const Work& work, Sampler::Choice choice);
    void deliver_outcome(const Work& work, Outcome outcome);
    void judge_waiting(const Work& next);
    void deliver(Found found);

    const MemoryMap& memory_;
    Sampler& sampler_;
    DataRuns& data_runs_;
    LaunchSaver saver_{settings.save_launches};
    std::map<StreamKey, Waiting> waiting_;
    std::deque<Found> unrun_;  // The oldest first.
    std::vector<std::weak_ptr<KernelRecord>> in_region_;
};

}  // namespace launchcheck
