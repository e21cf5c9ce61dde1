#include "reporting.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string_view>

#include "check/check.h"
#include "report/output.h"
#include "report/suppression_file.h"
#include "report/terminal.h"
#include "values.h"

namespace launchcheck {

Reporting parse_reporting(const ReportOptions& options) {
    std::vector<Format> formats;
    formats.reserve(options.formats.size());
    for (const auto& word : options.formats)
        formats.push_back(parse_choice<Format>("--format", std::string_view{word}));
    const Gate gate{parse_choice<FailOn>("--fail-on", options.fail_on).value_or(FailOn::error),
                    options.require_launches, options.require_coverage};
    Reporting reporting{destinations_of(formats, options.outputs),
                        gate,
                        {SourceRoot{options.source_root.value_or("")}, rule_summaries(), gate.fail_on}};
    constexpr std::uint64_t most_ranks = 1'000'000;
    if (options.expect_ranks)
        reporting.gate.expect_ranks =
            to_dimension(parse_number("--expect-ranks", *options.expect_ranks, 1, most_ranks));
    if (options.suppressions)
        reporting.suppressions =
            load_suppressions(*options.suppressions, reporting.setting.rules, reporting.setting.root);
    return reporting;
}

Reporting parse_plain_reporting(const ReportOptions& options) {
    for (const auto& word : options.formats) {
        if (word != "text" && word != "json")
            throw InputError{text("--format takes text|json for this command, not '{}'", word)};
    }
    auto reporting = parse_reporting(options);
    for (auto& destination : reporting.destinations) {
        if (destination.format != Format::json) destination.format = Format::text;
    }
    return reporting;
}

void deliver(const std::vector<Destination>& destinations, int terminal, const Render& render) {
    std::vector<std::string> failures;
    for (const auto& [format, path] : destinations) {
        try {
            if (!path.empty()) {
                replace_file(path, render(format, false));
            } else if (!write_all(terminal, render(format, wants_colour(terminal))) && errno != EPIPE &&
                       terminal != STDERR_FILENO) {
                failures.push_back(text("cannot write the report: {}", std::strerror(errno)));
            }
        } catch (const InputError& error) {
            failures.emplace_back(error.what());
        }
    }
    if (!failures.empty()) throw InputError{joined(failures, "; ")};
}

int deliver_report(Report report, const Reporting& reporting) {
    apply_requirements(report, reporting.gate);
    deliver(reporting.destinations, STDOUT_FILENO,
            [&](Format format, bool colour) { return rendered(report, format, reporting.setting, colour); });
    return fails(report, reporting.gate.fail_on) ? exit_status::findings : exit_status::clean;
}

}  // namespace launchcheck
