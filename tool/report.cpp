#include <array>
#include <ctime>
#include <filesystem>
#include <set>
#include <string>

#include "commands.h"
#include "records/merging.h"
#include "report/output.h"
#include "report/suppression_file.h"
#include "reporting.h"

namespace launchcheck {
namespace {

constexpr std::size_t most_merged = 1'000'000;

std::string default_reason() {
    std::array<char, 16> date{};
    const auto now = std::time(nullptr);
    std::strftime(date.data(), date.size(), "%F", std::localtime(&now));
    return text("Known since {}, and not yet looked into.", date.data());
}

// Appends to the file, so that what people wrote in it stays, and gives the report as it is with the new entries.
Report with_all_suppressed(Report report, const std::string& file, const std::string& reason, const Setting& setting) {
    std::set<std::string> entries;
    for (const auto& finding : report.findings) {
        if (!finding.is_suppressed() && finding.severity > Severity::note)
            entries.insert(to_text(suppression_for(finding, setting.root, reason)));
    }
    std::error_code missing;
    const bool is_new = std::filesystem::file_size(file, missing) == 0 || missing;
    append_to_file(file, (is_new ? suppressions_heading() : "") + joined({entries.begin(), entries.end()}, ""));
    complain(text("added {} to {}", counted(entries.size(), "suppression"), file));
    Tally tally{load_suppressions(file, setting.rules, setting.root), most_merged};
    tally.merge(std::move(report));
    return std::move(tally).result();
}

Reporting reporting_for(const MergeCommandOptions& options) {
    auto reporting = parse_reporting(options.report);

    if (options.reason && trimmed(*options.reason).empty()) throw InputError{"--reason needs some text"};
    const auto& file = options.write_suppressions;
    if (!file) return reporting;
    if (options.report.suppressions && options.report.suppressions != file)
        throw InputError{
            "--write-suppressions adds to the file that it also reads, so --suppressions cannot name another"};
    const auto& [root, rules, fail_on] = reporting.setting;
    reporting.suppressions =
        std::filesystem::exists(*file) ? load_suppressions(*file, rules, root) : Suppressions{*file, {}, root};
    return reporting;
}

}  // namespace

int report_command(const MergeCommandOptions& options) {
    const auto reporting = reporting_for(options);
    MergeOptions merging{reporting.setting.root, options.all_jobs};
    for (const auto& destination : reporting.destinations) merging.outputs.push_back(destination.path);
    Tally tally{reporting.suppressions, most_merged};
    const auto problems = merge_saved(options.paths, merging, tally);
    for (const auto& problem : problems) {
        complain(problem);
        add_blind_spot(tally.report(), problem);
    }
    if (tally.parts() == 0 && !problems.empty()) return exit_status::bad_input;

    auto report = std::move(tally).result();
    if (const auto& file = options.write_suppressions)
        report =
            with_all_suppressed(std::move(report), *file, options.reason.value_or(default_reason()), reporting.setting);
    const int status = deliver_report(std::move(report), reporting);
    return problems.empty() ? status : exit_status::bad_input;
}

}  // namespace launchcheck
