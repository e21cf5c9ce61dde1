#include <filesystem>

#include "commands.h"
#include "limits/check.h"
#include "process/output.h"
#include "progress.h"
#include "results/merging.h"

namespace launchcheck {
namespace {

constexpr std::size_t most_merged = 1'000'000;  // Distinct findings. So many take about 8 GB.

std::string default_reason() {
    std::array<char, 16> date{};
    const auto now = std::time(nullptr);
    std::strftime(date.data(), date.size(), "%F", std::localtime(&now));
    return format("Known since {}, and not yet looked into.", date.data());
}

// Adds to the file, and gives the report as it is with the new entries.
Report with_all_suppressed(Report report, const std::string& file, const std::string& reason, const SourceRoot& root) {
    std::set<std::string> entries;
    for (const auto& finding : report.findings) {
        if (!finding.is_suppressed() && finding.severity > Severity::note)
            entries.insert(to_text(suppression_for(finding, root, reason)));
    }
    Tally tally{append_suppressions(file, entries, rule_summaries(), root), most_merged};
    complain(format("added {} to {}", counted(entries.size(), "suppression"), file));
    tally.merge(std::move(report));
    return std::move(tally).result();
}

Settings settings_for(const MergeCommandOptions& options) {
    auto settings = parse_settings(options.common);
    if (options.reason && trimmed(*options.reason).empty()) throw InputError{"--reason needs some text"};
    const auto& file = options.write_suppressions;
    if (!file) return settings;
    if (const auto read = options.common.find("--suppressions");
        read != options.common.end() && read->second.back() != file)
        throw InputError{
            "--write-suppressions adds to the file that it also reads, so --suppressions cannot name another"};
    if (!settings.suppressions && std::filesystem::exists(*file))
        settings.suppressions = load_suppressions(*file, rule_summaries(), settings.root);
    if (!settings.suppressions) settings.suppressions = {*file, {}, settings.root};
    return settings;
}

std::vector<std::string> merge_all(const MergeCommandOptions& options, const Settings& settings, Tally& tally) {
    Progress progress{"looking for results"};
    MergeOptions merging{settings.root, options.all_jobs};
    for (const auto& destination : settings.destinations) merging.outputs.push_back(destination.path);
    merging.on_progress = [&](std::size_t merged, std::size_t files) {
        progress.set(format("merging file {} of {}", merged + 1, files));
    };
    return merge_saved(options.paths, merging, tally);
}

}  // namespace

int report_command(const MergeCommandOptions& options) {
    const auto settings = settings_for(options);
    Tally tally{settings.suppressions, most_merged};
    const auto problems = merge_all(options, settings, tally);
    for (const auto& problem : problems) {
        complain(problem);
        add_blind_spot(tally.report(), problem);
    }
    if (tally.parts() == 0 && !problems.empty()) return exit_status::bad_input;

    auto report = std::move(tally).result();
    if (const auto& file = options.write_suppressions)
        report =
            with_all_suppressed(std::move(report), *file, options.reason.value_or(default_reason()), settings.root);
    const int status = deliver_report(std::move(report), settings);
    return problems.empty() ? status : exit_status::bad_input;
}

}  // namespace launchcheck
