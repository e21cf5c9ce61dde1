// Annotations, as the workflow commands of GitHub Actions.

#include "report/formats/formats.h"
#include "report/formats/text.h"

namespace launchcheck {
namespace {

// `plain` is printable, but for line ends.
std::string command_data(std::string_view plain) { return replaced(replaced(plain, "%", "%25"), "\n", "%0A"); }

std::string command_property(std::string_view value) {
    return replaced(replaced(command_data(printable(value)), ":", "%3A"), ",", "%2C");
}

std::string annotation(Severity severity, const Frame* place, std::string_view title, std::string_view body) {
    constexpr std::array commands{"notice", "warning", "error"};
    const auto where =
        place && place->line ? format("file={},line={},", command_property(place->file), *place->line) : "";
    return format("::{} {}title={}::{}\n", commands.at(static_cast<std::size_t>(severity)), where,
                  command_property(format("launchcheck: {}", title)), command_data(body));
}

}  // namespace

std::string to_github(const Report& report, const Backdrop& backdrop) {
    std::string lines;
    for (const auto& each : report.findings) {
        if (each.is_suppressed()) continue;
        const auto finding = backdrop.root.relative(each);
        lines += annotation(finding.severity, anchor_of(finding), finding.rule, finding_body(finding));
    }
    for (const auto& [severity, label, body] : remarks_on(report))
        lines += annotation(severity, nullptr, label, printable(body));
    for (auto& [body, location] : gap_lines(report)) {
        if (location) location->file = backdrop.root.relative(location->file);
        lines += annotation(Severity::note, location ? &*location : nullptr, "not followed", printable(body));
    }
    lines += stats_text(report.stats, false);
    if (const auto sentence = coverage_sentence(report); !sentence.empty())
        lines += format("{}{}\n", coverage_heading(report), printable(sentence));
    return lines + format("launchcheck: {}\n", verdict_sentence(report));
}

}  // namespace launchcheck
