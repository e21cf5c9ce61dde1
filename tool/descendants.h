#pragma once

#include <sys/types.h>

#include <chrono>
#include <set>
#include <string>
#include <vector>

namespace launchcheck {

// Finds the program's processes whose launches `run` cannot see: those that use CUDA without our library, and those
// that outlive the program. It makes this process their subreaper, so that an orphan stays among its descendants.
class Descendants {
public:
    // Our children so far are not the program's.
    Descendants();

    void leave_out(pid_t own) { others_.insert(own); }

    // For while the program runs. Scans are spaced so that they take about 1% of a processor.
    void scan();

    // For after the program's end. Helpers often end a moment after their parent, so this waits up to a second for the
    // rest.
    std::vector<std::string> blind_spots();

private:
    std::vector<pid_t> all() const;

    std::set<pid_t> others_;
    std::set<pid_t> with_library_;     // Although their variables do not show it.
    std::set<std::string> unwatched_;  // By name.
    std::chrono::steady_clock::time_point next_scan_;
};

}  // namespace launchcheck
