#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "watch/checks/going_on.h"
#include "watch/step.h"

namespace launchcheck {

// Reports what dry runs find, once it is sure to matter. A graph's node is dry-run when it is given, while its buffers
// are as the program meant them, but it may yet be changed. So its findings wait until a graph runs it as it was.
class DryRunCheck : public Step {
public:
    explicit DryRunCheck(const Step& step) : Step{step} {}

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
