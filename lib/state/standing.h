#pragma once

#include <vector>

#include "state/launch_log.h"
#include "state/streams.h"

namespace launchcheck {

// The logged launches, by whether they can have been running when the GPU stopped. Those that markers show not to have
// begun are in neither list.
struct Standing {
    std::vector<LoggedLaunch> finished;
    std::vector<LoggedLaunch> unfinished;  // Oldest first.
    bool some_were_dropped = false;
};

Standing standing_of(std::vector<LaunchLog::Contents> logs, const Streams& streams);

}  // namespace launchcheck
