#include "results/merging.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <set>
#include <span>

#include "json/documents.h"
#include "model/input_error.h"
#include "model/text.h"
#include "model/text_file.h"
#include "results/ahead.h"
#include "results/gate.h"
#include "results/jobs.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t largest_report = std::uint64_t{1} << 30;

bool has_error(const Job& job) {
    return std::ranges::any_of(job.records, [](const JobRecord& record) {
        try {
            return fails(read_record(record.path), FailOn::error);
        } catch (const InputError&) {  // It is not asked for.
            return false;
        }
    });
}

// Whether it has a blind spot, a kernel that was not checked or a lost finding that the other lacks.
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
            problems.push_back(text("{}: {}", path, error.what()));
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
                problems.push_back(text("{}: {}", path, error.what()));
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
                report_, text("an earlier job in {} has an error, and is left out; --all-jobs would merge it", folder));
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

    std::set<std::pair<std::string, std::uint32_t>> processes_;  // Those with a record, by host and id.
    const MergeOptions& options_;
    Report& report_;
    std::set<std::string> taken_;
};

}  // namespace

std::vector<std::string> merge_saved(const std::vector<std::string>& paths, const MergeOptions& options, Tally& tally) {
    SavedFiles saved{options, tally.report()};
    for (const auto& path : paths) saved.add(path);

    const auto read = [&](std::size_t i) {
        const auto& [path, rank] = saved.files[i];
        if (!is_record(path)) return report_from_json(read_whole_file(path, largest_report), options.root.to_whole());
        auto report = read_record(path);
        for (auto& finding : report.findings) {
            if (!rank) break;
            finding.origin.rank = rank;
            finding.ranks = {*rank};
        }
        return report;
    };
    in_order_ahead(saved.files.size(), read, [&](std::size_t i, std::future<Report>& part) {
        if (options.on_progress) options.on_progress(i, saved.files.size());
        try {
            tally.merge(part.get());
        } catch (const InputError& error) {
            saved.problems.push_back(text("{}: {}", saved.files[i].path, error.what()));
        }
    });
    for (const auto& [path, report] : saved.passed_over) {
        if (lacks_more(report, tally.report()))
            add_blind_spot(tally.report(),
                           text("{} is left out, since records lie beside it; name it to merge it", path));
    }
    return saved.problems;
}

}  // namespace launchcheck
