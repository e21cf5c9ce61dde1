#pragma once

#include <string>
#include <vector>

#include "results/record_reading.h"

namespace launchcheck {

struct Job {
    std::vector<std::string> records;  // In the order of their ranks, and then of their starts.
    Ranks ranks;
};

// Sorts records into the jobs that left them, the oldest first. docs/jobs.md has the rules.
std::vector<Job> jobs_of(std::vector<RecordLabel> labels);

}  // namespace launchcheck
