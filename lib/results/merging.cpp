#include "results/merging.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <set>

#include "json/documents.h"
#include "model/input_error.h"
#include "model/text.h"
#include "model/text_file.h"
#include "results/ahead.h"
#include "results/jobs.h"

namespace launchcheck {
namespace {

constexpr std::uint64_t largest_report = std::uint64_t{1} << 30;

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
        return jobs_of(std::move(labels));
    }

    void add_folder(const std::string& folder) {
        std::error_code error;
        const auto records = records_in(folder, error);
        if (error) throw InputError{error.message()};
        // Reports beside records were made from them.
        if (records.empty()) return add_reports_in(folder);
        const auto jobs = jobs_in(records);
        const auto left_out = options_.all_jobs || jobs.empty() ? 0 : jobs.size() - 1;
        report_.jobs_left_out += left_out;
        for (auto i = left_out; i < jobs.size(); ++i) take(jobs[i]);
    }

    void add_reports_in(const std::string& folder) {
        std::set<std::string> reports;
        for (const auto& file : std::filesystem::recursive_directory_iterator{folder}) {
            const auto path = file.path().string();
            const auto is_same = [&](const std::string& output) { return identity(output) == identity(path); };
            if (path.ends_with(".json") && !path.ends_with(".sarif.json") &&
                std::ranges::none_of(options_.outputs, is_same))
                reports.insert(path);
        }
        if (reports.empty()) throw InputError{"it holds no records and no reports (*.json)"};
        for (const auto& path : reports) take(path);
    }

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
    return saved.problems;
}

}  // namespace launchcheck
