#include "results/merging.h"

#include "model/input.h"
#include "results/gate.h"

namespace launchcheck {
namespace {

// The number of a machine, and a rank that counts within that machine.
using NodeRank = std::pair<std::uint32_t, std::uint32_t>;

std::optional<NodeRank> node_rank_of(const RecordHeader& header) {
    return header.origin.rank ? std::optional{NodeRank{header.node, *header.origin.rank}} : std::nullopt;
}

// One command with all of its processes, or several that belong together.
struct RecordGroup {
    std::vector<const RecordLabel*> labels;  // The record of `run` is the first, if there is one.
    std::set<NodeRank> ranks;
    std::uint64_t ended = 0;

    const RecordHeader& header() const { return labels.front()->header; }
};

std::vector<RecordGroup> runs_of(const std::vector<RecordLabel>& labels) {
    std::vector<RecordGroup> runs;
    std::map<std::string_view, std::size_t> by_name;
    for (const auto& label : labels) {
        const auto [entry, is_new] = by_name.try_emplace(label.header.run, runs.size());
        auto& run = is_new ? runs.emplace_back() : runs[entry->second];
        run.labels.insert(label.header.is_runs_own ? run.labels.begin() : run.labels.end(), &label);
        run.ended = std::max(run.ended, label.ended.value_or(label.header.started));
        if (label.header.origin.rank && !label.header.is_runs_own) run.ranks.insert(*node_rank_of(label.header));
    }
    // Under `srun launchcheck run torchrun`, the rank of `run` is only the number of its machine.
    for (auto& run : runs) {
        if (run.ranks.empty() && run.header().origin.rank) run.ranks = {*node_rank_of(run.header())};
    }
    return runs;
}

bool begins_anew(const RecordGroup& run, const RecordGroup& job) {
    if (run.header().job_is_named) return false;
    if (run.ranks.empty() || job.ranks.empty()) return run.header().started > job.ended;
    return std::ranges::any_of(run.ranks, [&](NodeRank rank) { return job.ranks.contains(rank); });
}

// Lightning does not say how many ranks a machine has. So the most that any machine shows is taken.
Job job_of(RecordGroup& group) {
    std::uint32_t per_node = 0;
    for (const auto& [node, rank] : group.ranks) per_node = std::max(per_node, rank + 1);
    const auto rank_at = [&](NodeRank place) { return place.first * per_node + place.second; };
    Job job;
    for (const auto& place : group.ranks) job.ranks.insert(rank_at(place));
    std::ranges::stable_sort(group.labels, {}, [](const RecordLabel* label) { return node_rank_of(label->header); });
    for (const auto* label : group.labels) {
        const auto place = node_rank_of(label->header);
        job.records.push_back({label->path, place ? std::optional{rank_at(*place)} : std::nullopt});
    }
    return job;
}

constexpr std::uint64_t largest_report = 1 << 30;  // A report is parsed in memory, at several times its size.

Report read_saved(const JobRecord& file, const SourceRoot& root) {
    if (!is_record(file.path)) return report_from_json(read_whole_file(file.path, largest_report), root.to_whole());
    auto report = read_record(file.path);
    if (!file.rank) return report;
    for (auto& finding : report.findings) {
        finding.origin.rank = file.rank;
        finding.ranks = {*file.rank};
    }
    return report;
}

bool has_error(const Job& job) {
    return std::ranges::any_of(job.records, [](const JobRecord& record) {
        try {
            return fails(read_record(record.path), FailOn::error);
        } catch (const InputError&) {  // Nobody has asked for this record.
            return false;
        }
    });
}

// Whether a report has a blind spot, a kernel that was not checked or a lost finding that the other lacks.
bool lacks_more(const Report& report, const Report& other) {
    const auto is_new = [&](const std::string& each) { return std::ranges::count(other.blind_spots, each) == 0; };
    return std::ranges::any_of(report.blind_spots, is_new) || count_gaps(report) > count_gaps(other) ||
           report.totals.dropped > other.totals.dropped;
}

class SavedFiles {
public:
    SavedFiles(const MergeOptions& options, Report& report) : options_{options}, report_{report} {}

    void add(const std::string& path) {
        try {
            if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return add_folder(path);
            if (!is_record(path)) return take(path);
            for (const auto& job : jobs_in({path})) take(job);
        } catch (const InputError& error) {
            problems.push_back(format("{}: {}", path, error.what()));
        }
    }

    std::vector<JobRecord> files;  // A report is one with no rank.
    std::vector<std::string> problems;
    std::vector<std::pair<std::string, Report>> passed_over;  // Reports with no findings, beside records.

private:
    static std::string identity(const std::string& path) {
        std::error_code ignored;
        return std::filesystem::absolute(path, ignored).lexically_normal();
    }

    // A `run` within another leaves its records in both folders.
    void take(const std::string& path, std::optional<std::uint32_t> rank = {}) {
        const auto key = is_record(path) ? std::filesystem::path{path}.filename().string() : identity(path);
        if (taken_.insert(key).second) files.push_back({path, rank});
    }

    void take(const Job& job) {
        for (const auto& [path, rank] : job.records) take(path, rank);
        report_.ranks.insert(job.ranks.begin(), job.ranks.end());
    }

    std::vector<Job> jobs_in(const std::vector<std::string>& records) {
        std::vector<RecordLabel> labels;
        for (const auto& path : records) {
            try {
                if (auto label = read_label(path)) labels.push_back(std::move(*label));
            } catch (const InputError& error) {
                problems.push_back(format("{}: {}", path, error.what()));
            }
        }
        for (const auto& label : labels)
            processes_.emplace(label.header.origin.host, label.header.origin.pid.value_or(0));
        return jobs_of(std::move(labels));
    }

    void add_folder(const std::string& folder) {
        std::error_code error;
        const auto records = records_in(folder, error);
        if (error) throw InputError{error.message()};
        const auto reports = reports_in(folder);
        if (records.empty()) {
            if (reports.empty()) throw InputError{"it holds no records and no reports (*.json)"};
            for (const auto& path : reports) take(path);
            return;
        }
        const auto jobs = jobs_in(records);
        const auto left_out = options_.all_jobs || jobs.empty() ? 0 : jobs.size() - 1;
        report_.jobs_left_out += left_out;
        for (auto i = left_out; i < jobs.size(); ++i) take(jobs[i]);
        if (std::ranges::any_of(std::span{jobs}.first(left_out), has_error))
            add_blind_spot(
                report_,
                format("an earlier job in {} has an error, and is left out; --all-jobs would merge it", folder));
        for (const auto& path : reports) {
            if (is_of_other_processes(path)) take(path);
        }
    }

    std::set<std::string> reports_in(const std::string& folder) const {
        std::set<std::string> reports;
        for (const auto& file : std::filesystem::recursive_directory_iterator{folder}) {
            const auto path = file.path().string();
            const auto is_same = [&](const std::string& output) { return identity(output) == identity(path); };
            if (path.ends_with(".json") && !path.ends_with(".sarif.json") &&
                std::ranges::none_of(options_.outputs, is_same))
                reports.insert(path);
        }
        return reports;
    }

    // A report beside records may have been made from them, and would then count twice. Its findings tell, since each
    // names its process. One with no findings may still hold what fails a job.
    bool is_of_other_processes(const std::string& path) {
        Report report;
        try {
            report = report_from_json(read_whole_file(path, largest_report), {});
        } catch (const InputError&) {  // The program's own files may lie there too.
            return false;
        }
        const auto is_foreign = [&](const Finding& each) {
            return each.origin.pid ? !processes_.contains({each.origin.host, *each.origin.pid})
                                   : each.origin.host.empty();
        };
        if (std::ranges::any_of(report.findings, is_foreign)) return true;
        if (report.findings.empty()) passed_over.emplace_back(path, std::move(report));
        return false;
    }

    std::set<std::pair<std::string, std::uint32_t>> processes_;  // The ones with a record, by host and id.
    const MergeOptions& options_;
    Report& report_;
    std::set<std::string> taken_;
};

}  // namespace

std::vector<Job> jobs_of(std::vector<RecordLabel> labels) {
    std::ranges::stable_sort(labels, {}, [](const RecordLabel& label) { return label.header.started; });
    std::vector<RecordGroup> groups;
    std::map<std::string_view, std::size_t> latest_by_id;
    for (const auto& run : runs_of(labels)) {
        const auto [entry, is_new] = latest_by_id.try_emplace(run.header().job);
        if (is_new || begins_anew(run, groups[entry->second])) {
            entry->second = groups.size();
            groups.emplace_back();
        }
        auto& job = groups[entry->second];
        job.labels.insert(job.labels.end(), run.labels.begin(), run.labels.end());
        job.ranks.insert(run.ranks.begin(), run.ranks.end());
        job.ended = std::max(job.ended, run.ended);
    }
    // A name can come back after other jobs, and then its job is the latest.
    std::ranges::stable_sort(groups, {}, [](const RecordGroup& job) {
        return job.header().job_is_named ? job.labels.back()->header.started : job.header().started;
    });
    std::vector<Job> jobs(groups.size());
    std::ranges::transform(groups, jobs.begin(), job_of);
    return jobs;
}

std::vector<std::string> merge_saved(const std::vector<std::string>& paths, const MergeOptions& options, Tally& tally) {
    SavedFiles saved{options, tally.report()};
    for (const auto& path : paths) saved.add(path);

    for (std::size_t i = 0; i < saved.files.size(); ++i) {
        if (options.on_progress) options.on_progress(i, saved.files.size());
        try {
            tally.merge(read_saved(saved.files[i], options.root));
        } catch (const InputError& error) {
            saved.problems.push_back(format("{}: {}", saved.files[i].path, error.what()));
        }
    }
    for (const auto& [path, report] : saved.passed_over) {
        if (lacks_more(report, tally.report()))
            add_blind_spot(tally.report(),
                           format("{} is left out, since records lie beside it; name it to merge it", path));
    }
    return saved.problems;
}

}  // namespace launchcheck
