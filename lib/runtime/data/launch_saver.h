// --save-launches. It is for the log's reader alone.
#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "dryrun/snapshot.h"

namespace launchcheck {

class LaunchSaver {
public:
    // With no folder, nothing is saved.
    explicit LaunchSaver(std::string folder) : folder_{std::move(folder)} {}

    // Unless an earlier launch of the kernel had the same findings. Each finding is told where the launch is, or why it
    // could not be saved.
    void save(const Snapshot& snapshot, std::vector<Finding>& findings);

private:
    std::string folder_;
    std::set<std::tuple<std::string, std::string, std::string>> saved_;  // A kernel, a rule and a message.
    int files_ = 0;
};

}  // namespace launchcheck
