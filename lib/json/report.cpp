// The report, as docs/report.schema.json describes it.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "json/fields.h"
#include "json/reader.h"

namespace launchcheck {

template <class Io>
void fields(Io& io, Subject<Io, Usage> usage) {
    fields(io, usage.occupancy);
    const std::uint64_t per_sm = usage.occupancy.blocks_per_sm;
    auto& count = usage.device.multiprocessors;
    auto blocks = count ? std::optional{*count * per_sm} : std::nullopt;
    io.optional("blocks_per_device", blocks);
    if constexpr (Io::reads) {
        if (blocks) count = to_dimension(*blocks / std::max<std::uint64_t>(per_sm, 1));
    }
}

namespace {

template <class Io>
void summary_fields(Io& io, Subject<Io, Report> report) {
    io.derived("errors", count_of(report, Severity::error));
    io.derived("warnings", count_of(report, Severity::warning));
    io.derived("notes", count_of(report, Severity::note));
    io.derived("suppressed", count_suppressed(report));
    for (const auto& [name, total] : total_fields) io.defaulted(name, report.totals.*total);
    io.optional("providers", report.providers);
    io.defaulted("blind_spots", report.blind_spots);
    io.optional("unmet", report.unmet);
    io.optional("unused_suppressions", report.unused_suppressions);
    io.optional("ranks", report.ranks);
    io.optional("jobs_left_out", report.jobs_left_out);
    fields(io, report.ending);
    if constexpr (Io::reads) {
        // A report that does not say what it dropped failed its job if a launch was refused.
        if (!io.has("dropped_errors") && report.totals.refused > 0)
            report.totals.dropped_errors = report.totals.dropped;
    }
}

// A report holds its findings in one list, and its JSON in two.
template <class Io, class Findings>
void report_fields(Io& io, Subject<Io, Report> report, Findings& open, Findings& suppressed) {
    io.derived("schema_version", schema_version);
    io.group("summary", [&](Io& summary) { summary_fields(summary, report); });
    io.optional("occupancy", report.usage);
    io.optional("stats", report.stats);
    io.defaulted("coverage", report.coverage);
    io.required("findings", open);
    io.optional("suppressed", suppressed);
}

}  // namespace

std::string to_json(const Report& report, const PathMap& paths) {
    std::vector<const Finding*> open;
    std::vector<const Finding*> suppressed;
    for (const auto& finding : report.findings) (finding.is_suppressed() ? suppressed : open).push_back(&finding);
    return dump(JsonWriter{&paths}.object_of([&](JsonWriter& io) { report_fields(io, report, open, suppressed); }),
                layout_for(report.findings.size()));
}

Report report_from_json(std::string_view source, const PathMap& paths) {
    if (source.empty()) throw InputError{"it is empty, as is the report of a run that has not ended"};
    const auto json = parse_json(source, "it is not a whole JSON report");
    JsonReader io{json, &paths};
    if (!io.has("schema_version") || !io.has("findings"))
        throw InputError{"it is no report of launchcheck's: it lacks schema_version or findings"};
    std::uint64_t version = 0;
    io.required("schema_version", version);
    if (version > schema_version)
        throw InputError{
            format("its schema_version is {}, and this launchcheck reads up to {}", version, schema_version)};
    Report report;
    report_fields(io, report, report.findings, report.findings);
    return report;
}

}  // namespace launchcheck
