#pragma once

#include <functional>
#include <string>
#include <vector>

#include "results/record.h"
#include "results/tally.h"

namespace launchcheck {

struct JobRecord {
    std::string path;
    std::optional<std::uint32_t> rank;  // Within the whole job.
};

struct Job {
    std::vector<JobRecord> records;  // In the order of their ranks, and then of their starts.
    Ranks ranks;
};

// Sorts records into the jobs that left them, the oldest first. docs/ci.md has the rules.
std::vector<Job> jobs_of(std::vector<RecordLabel> labels);

struct MergeOptions {
    SourceRoot root;
    bool all_jobs = false;
    std::vector<std::string> outputs;  // A folder may hold these from last time.
    std::function<void(std::size_t merged, std::size_t files)> on_progress;
};

// Adds saved results to a tally: JSON reports, records, and folders of either. From a folder of records it takes the
// latest job's. A file that cannot be read does not cost the others; the result says what was wrong with each.
std::vector<std::string> merge_saved(const std::vector<std::string>& paths, const MergeOptions& options, Tally& tally);

}  // namespace launchcheck
