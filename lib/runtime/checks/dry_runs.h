#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "dryrun/snapshot.h"
#include "model/arguments.h"
#include "model/launch.h"
#include "model/witness.h"
#include "runtime/check.h"

namespace launchcheck {

struct GivenLaunch {
    const std::string& symbol;
    const Launch& launch;
    const Arguments& arguments;
};

// Whether `next` may do what the grid of `last` left undone in the buffer, as the next iteration of a host loop or a
// tail kernel does. In doubt it may.
bool is_continuation(const GivenLaunch& next, const GivenLaunch& last, Extent buffer);

// Chooses the live launches to dry-run, takes their snapshots, and says how far they were followed.

// For a launch or a node that the driver accepted. Nothing, unless it is chosen. It settles the kernel, unless each of
// its launches is to be dry-run.
std::optional<Outcome> dry_run_if_due(const Check& check, KernelRecord& record, const event::KernelAccepted& accepted,
                                      const Arguments& arguments);

// For a launch like that of an earlier snapshot, in other buffers. Nothing, if it strays into too many.
std::optional<Outcome> dry_run_again(const Check& check, Snapshot snapshot, const Arguments& arguments,
                                     const std::function<Outcome(const Snapshot&)>& run);

// Looks at the launches that a refusal's fixes suggest.
void try_fixes(const Check& check, std::vector<Finding>& findings, const LaunchCall& call, const FreshFacts& facts);

// Reports what dry runs find, once it is sure to matter. A graph's node is dry-run when it is given, while its buffers
// are as the program meant them, but it may yet be changed. So its findings wait until a graph runs it as it was.
class DryRunCheck : public Check {
public:
    explicit DryRunCheck(const Check& check) : Check{check} {}

    void on(event::KernelAccepted& accepted);
    void on(const event::ReplayAccepted& accepted);
    void on(const event::Pausing& pausing);

private:
    struct Found {
        std::vector<Finding> findings;
        Trace trace;
        std::string symbol;
        Launch launch;
        Arguments arguments;
        bool has_run = true;

        bool is_of(const std::string& its_symbol, const Launch& its_launch, const Arguments& its_arguments) const;
    };
    // A grid that is too small is no mistake if the next launch does the rest.
    struct Waiting {
        Found found;
        Extent buffer;
        int patience = 1000;  // In launches on other streams, each of which it slows.
    };

    void settle_waiting(StreamKey stream, const GivenLaunch& next);
    void count_waiting();
    void deliver(Found found);

    std::mutex mutex_;
    std::map<StreamKey, Waiting> waiting_;
    std::atomic<bool> is_waiting_ = false;
    std::deque<Found> unrun_;  // The oldest first.
};

}  // namespace launchcheck
