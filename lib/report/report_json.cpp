// The report, as docs/report.schema.json describes it.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "report/ahead.h"
#include "report/gate.h"
#include "report/json.h"
#include "report/json_reading.h"
#include "report/json_writing.h"

namespace launchcheck {
namespace {

Json summary_json(const Report& report) {
    Json json{{"launches", 0},
              {"errors", count_of(report, Severity::error)},
              {"warnings", count_of(report, Severity::warning)},
              {"notes", count_of(report, Severity::note)},
              {"suppressed", count_suppressed(report)}};
    for (const auto& [name, value] : total_fields) json[name] = report.totals.*value;
    json["blind_spots"] = report.blind_spots;
    if (!report.unmet.empty()) json["unmet"] = report.unmet;
    if (!report.unused_suppressions.empty()) json["unused_suppressions"] = report.unused_suppressions;
    if (!report.ranks.empty()) json["ranks"] = report.ranks;
    if (report.jobs_left_out > 0) json["jobs_left_out"] = report.jobs_left_out;
    if (report.ending) put(json, *report.ending);
    return json;
}

Json usage_json(const Usage& usage) {
    auto json = json_of(usage.occupancy);
    if (const auto& count = usage.device.multiprocessors)
        json["blocks_per_device"] = std::uint64_t{*count} * usage.occupancy.blocks_per_sm;
    return json;
}

// A long list is written by several threads. That of a watched process never is long.
void add_findings(LongDocument& document, std::span<const Finding> findings, bool suppressed, const SourceRoot& root) {
    const int indent = findings.size() <= most_laid_out ? 2 : -1;
    const auto write = [&](std::span<const Finding> part, const SourceRoot& own_root) {
        std::string items;
        for (const auto& finding : part) {
            if (finding.is_suppressed() == suppressed)
                items += LongDocument::item_text(json_of(own_root.relative(finding)), indent);
        }
        return items;
    };
    if (findings.size() <= most_laid_out) return document.add(write(findings, root));
    in_order_ahead(
        divide_up(findings.size(), most_laid_out),
        [&](std::size_t i) {
            const auto rest = findings.subspan(i * most_laid_out);
            return write(rest.first(std::min(rest.size(), most_laid_out)), SourceRoot{root});
        },
        [&](std::size_t, std::future<std::string>& items) { document.add(items.get()); });
}

Usage read_usage(const ParsedJson& json) {
    Usage usage{.occupancy = read_occupancy(json)};
    if (const auto blocks = field(json, "blocks_per_device", read_count))
        usage.device.multiprocessors = to_dimension(*blocks / std::max(usage.occupancy.blocks_per_sm, 1U));
    return usage;
}

void read_summary(const ParsedJson& json, Report& report) {
    auto& totals = report.totals;
    for (const auto& [name, value] : total_fields) totals.*value = field(json, name, read_count).value_or(0);
    // A report that does not say what it dropped failed its job if a launch was refused.
    if (!json.contains("dropped_errors") && totals.refused > 0) totals.dropped_errors = totals.dropped;
    report.blind_spots = list_in(json, "blind_spots", read_string);
    report.unmet = list_in(json, "unmet", read_string);
    report.unused_suppressions = list_in(json, "unused_suppressions", read_string);
    report.ranks = read_ranks(json);
    report.jobs_left_out = field(json, "jobs_left_out", read_count).value_or(0);
    report.ending = read_ending(json);
}

Report read_report(const ParsedJson& json) {
    if (!json.contains("schema_version") || !json.contains("findings"))
        throw InputError{"it is no report of launchcheck's: it lacks schema_version or findings"};
    if (const auto version = read_count(json.at("schema_version")); version > schema_version)
        throw InputError{
            text("its schema_version is {}, and this launchcheck reads up to {}", version, schema_version)};
    Report report{.findings = list_in(json, "findings", read_finding),
                  .usage = field(json, "occupancy", read_usage),
                  .stats = list_in(json, "stats", read_stats)};
    for (auto& finding : list_in(json, "suppressed", read_finding)) report.findings.push_back(std::move(finding));
    if (json.contains("summary")) read_summary(json.at("summary"), report);
    return report;
}

}  // namespace

std::string to_json(const Report& report, const SourceRoot& root) {
    Json head{{"schema_version", schema_version}, {"summary", summary_json(report)}};
    if (report.usage) head["occupancy"] = usage_json(*report.usage);
    for (const auto& stats : report.stats) head["stats"].push_back(json_of(stats));
    LongDocument document{head};
    document.begin_list("findings");
    add_findings(document, report.findings, false, root);
    if (count_suppressed(report) > 0) {
        document.begin_list("suppressed");
        add_findings(document, report.findings, true, root);
    }
    return std::move(document).str();
}

Report report_from_json(std::string_view source, const SourceRoot& root) {
    if (source.empty()) throw InputError{"it is empty, as is the report of a run that has not ended"};
    try {
        auto report = read_report(parse_json(source));
        for (auto& finding : report.findings) root.make_whole(finding);
        return report;
    } catch (const ParsedJson::exception& error) {
        throw InputError{text("it is not a whole JSON report: {}", reason_in(error))};
    }
}

}  // namespace launchcheck
