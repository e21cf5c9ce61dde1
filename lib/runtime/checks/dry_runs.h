// Takes the snapshots of the launches that the sampler chooses, dry-runs them, and says how far they were followed.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/check.h"

namespace launchcheck {

// Fills in the parts of a snapshot that differ between launches in different buffers.
void give_arguments(const State& state, Snapshot& snapshot, const Arguments& arguments);

// Dry-runs the launches that a refusal's fixes suggest.
void try_fixes(const Check& check, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts);

// Reports what dry runs find, once it is sure to matter. A graph's node is dry-run when it is given, while its buffers
// are as the program meant them, but the node may yet be changed. So its findings wait until a graph runs it as it was.
class DryRunCheck : public Check {
public:
    explicit DryRunCheck(const Check& check) : Check{check} {}

    void on(event::KernelAccepted& accepted);
    void on(const event::ReplayAccepted& accepted);
    void on(const event::StreamAwaited& /*awaited*/) { sampler.run_held(false); }
    void on(const event::ContextAwaited& /*awaited*/) { sampler.run_held(false); }
    void on(const event::EventAwaited& /*awaited*/) { sampler.run_held(false); }
    // A free that is not in stream order waits too. This comes before the state forgets the allocation.
    void on(const event::Freed& freed) {
        if (!freed.stream) sampler.run_held(false);
    }
    void on(const event::Failure& failure);
    void on(const event::TimePassed& /*passed*/) { publish_counts(false); }
    void on(const event::Pausing& /*pausing*/) { catch_up(false); }
    void on(const event::WorkEnding& /*ending*/) { catch_up(true); }
    void on(const event::Exiting& /*exiting*/) { catch_up(true); }

private:
    struct Found {
        std::vector<Finding> findings;
        Trace trace;
        std::string symbol;
        Launch launch;
        Arguments arguments;
        bool has_run = true;

        bool is_of(const GraphKernel& node) const;
    };

    // A grid that is too small is no mistake if the next launch does the rest.
    struct Waiting {
        Found found;
        Extent buffer;
        int launches_left = 1000;  // On other streams. Each is slowed by the wait.
    };

    void hold(const event::KernelAccepted& accepted, Sampler::Choice choice, Arguments arguments);
    void deliver_outcome(event::KernelAccepted& accepted, Outcome outcome, const Arguments& arguments);
    void judge_waiting(const event::KernelAccepted& next, bool is_own);
    void count_waiting();
    void deliver(Found found);
    void catch_up(bool is_end);
    void publish_counts(bool is_end);

    std::atomic<bool> is_waiting_ = false;
    std::mutex mutex_;  // Guards the next two.
    std::map<StreamKey, Waiting> waiting_;
    std::deque<Found> unrun_;  // The oldest first.
};

}  // namespace launchcheck
