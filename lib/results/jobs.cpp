#include "results/jobs.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>

namespace launchcheck {
namespace {

// One command with all of its processes, or several that belong together.
struct Span {
    std::vector<const RecordLabel*> labels;  // The first is that of `run`, if it has one.
    Ranks ranks;
    std::uint64_t ended = 0;

    const RecordHeader& header() const { return labels.front()->header; }
};

std::vector<Span> runs_of(const std::vector<RecordLabel>& labels) {
    std::vector<Span> runs;
    std::map<std::string_view, std::size_t> by_name;
    for (const auto& label : labels) {
        const auto [entry, is_new] = by_name.try_emplace(label.header.run, runs.size());
        auto& run = is_new ? runs.emplace_back() : runs[entry->second];
        run.labels.insert(label.header.is_runs_own ? run.labels.begin() : run.labels.end(), &label);
        run.ended = std::max(run.ended, label.ended.value_or(label.header.started));
        if (label.header.origin.rank && !label.header.is_runs_own) run.ranks.insert(*label.header.origin.rank);
    }
    // Under `srun launchcheck run torchrun`, the rank of `run` is only the number of its machine.
    for (auto& run : runs) {
        if (run.ranks.empty() && run.header().origin.rank) run.ranks = {*run.header().origin.rank};
    }
    return runs;
}

bool begins_anew(const Span& run, const Span& job) {
    if (run.header().job_is_named) return false;
    if (run.ranks.empty() || job.ranks.empty()) return run.header().started > job.ended;
    return std::ranges::any_of(run.ranks, [&](std::uint32_t rank) { return job.ranks.contains(rank); });
}

}  // namespace

std::vector<Job> jobs_of(std::vector<RecordLabel> labels) {
    std::ranges::stable_sort(labels, {}, [](const RecordLabel& label) { return label.header.started; });
    std::vector<Span> spans;
    std::map<std::string_view, std::size_t> latest_by_id;
    for (const auto& run : runs_of(labels)) {
        const auto [entry, is_new] = latest_by_id.try_emplace(run.header().job);
        if (is_new || begins_anew(run, spans[entry->second])) {
            entry->second = spans.size();
            spans.emplace_back();
        }
        auto& job = spans[entry->second];
        job.labels.insert(job.labels.end(), run.labels.begin(), run.labels.end());
        job.ranks.insert(run.ranks.begin(), run.ranks.end());
        job.ended = std::max(job.ended, run.ended);
    }
    // A name can come back after other jobs, and then its job is the latest.
    std::ranges::stable_sort(spans, {}, [](const Span& job) {
        return job.header().job_is_named ? job.labels.back()->header.started : job.header().started;
    });
    std::vector<Job> jobs;
    for (auto& span : spans) {
        std::ranges::stable_sort(span.labels, {}, [](const RecordLabel* label) { return label->header.origin.rank; });
        auto& job = jobs.emplace_back(Job{.ranks = std::move(span.ranks)});
        for (const auto* label : span.labels) job.records.push_back(label->path);
    }
    return jobs;
}

}  // namespace launchcheck
