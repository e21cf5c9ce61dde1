// SARIF 2.1.0. Section numbers are those of the OASIS standard.

#include "json/fields.h"
#include "report/formats/formats.h"
#include "report/formats/text.h"

namespace launchcheck {
namespace {

// A brace is doubled (3.11.5), and nothing may read as a link (3.11.6). `plain` is printable.
Json sarif_message(std::string_view plain) {
    return {{"text", replaced(replaced(replaced(plain, "{", "{{"), "}", "}}"), "](", "] (")}};
}

std::string as_uri(std::string_view path) {
    std::string uri = path.starts_with('/') ? "file://" : "";
    for (const char each : path) {
        const bool is_plain =
            !squashed({&each, 1}).empty() || std::string_view{"/-._~"}.find(each) != std::string_view::npos;
        uri += is_plain && static_cast<unsigned char>(each) < 0x80
                   ? std::string{each}
                   : format("%{:02X}", static_cast<unsigned char>(each));
    }
    return uri;
}

Json sarif_location(const Frame& frame) {
    const auto& path = frame.file.empty() ? frame.module : frame.file;
    // GitHub refuses a result with no file.
    Json place{{"artifactLocation", {{"uri", as_uri(path.empty() ? "." : path)}}}};
    if (!path.starts_with('/')) place["artifactLocation"]["uriBaseId"] = "SRCROOT";
    if (frame.line > 0U) place["region"] = {{"startLine", *frame.line}};
    Json location{{"physicalLocation", place}};
    if (!frame.function.empty())
        location["logicalLocations"].push_back({{"fullyQualifiedName", frame.function}, {"kind", "function"}});
    return location;
}

Json related_locations(const Finding& finding) {
    auto locations = Json::array();
    const auto add = [&](const std::optional<Frame>& frame, std::string_view message) {
        if (!frame) return;
        auto& added = locations.emplace_back(sarif_location(*frame));
        added["id"] = locations.size();
        added["message"] = sarif_message(printable(message));
    };
    for (const auto& call : finding.related) add(call.location, call.text);
    if (finding.witness) add(finding.witness->location, "On the GPU.");
    for (const auto& suspect : finding.suspects) add(suspect.site.location(), "A suspect: " + suspect.kernel);
    return locations;
}

Json sarif_result(const Finding& finding, const Backdrop& backdrop) {
    const auto* anchor = anchor_of(finding);
    Json result{
        {"ruleId", finding.rule},
        {"level", name_of(finding.severity)},
        {"message", sarif_message(finding_body(finding))},
        {"locations",
         Json::array({sarif_location(anchor ? *anchor : Frame{.module = backdrop.root.relative(finding.library)})})},
        {"occurrenceCount", finding.count}};
    if (const auto rule = std::ranges::find(backdrop.rules, finding.rule, &RuleSummary::id);
        rule != backdrop.rules.end())
        result["ruleIndex"] = rule - backdrop.rules.begin();
    if (auto related = related_locations(finding); !related.empty()) result["relatedLocations"] = std::move(related);
    for (const auto& frame : finding.site.stack)
        result["stacks"][0]["frames"].push_back({{"location", sarif_location(frame)}});
    result["suppressions"] = Json::array();
    if (finding.is_suppressed())
        result["suppressions"].push_back({{"kind", "external"}, {"justification", finding.suppressed_for}});
    result["properties"] = JsonWriter{}.object_of([&](JsonWriter& io) {
        io.optional("kernel", finding.kernel);
        io.optional("cuda_error", finding.cuda_error);
        fields(io, finding.origin);
    });
    return result;
}

Json sarif_rule(const RuleSummary& rule) {
    const auto whole = sarif_message(trimmed(format("{} {}", rule.summary, joined(rule.details, " "))));
    return {{"id", rule.id},
            {"shortDescription", sarif_message(rule.summary)},
            {"fullDescription", whole},
            {"help", whole},
            {"defaultConfiguration", {{"level", name_of(rule.severity)}}}};
}

Json sarif_invocation(const Report& report, const SourceRoot& root) {
    Json invocation{{"executionSuccessful", report.unmet.empty()}, {"toolExecutionNotifications", Json::array()}};
    for (const auto& [severity, label, body] : remarks_on(report)) {
        invocation["toolExecutionNotifications"].push_back(
            {{"level", name_of(severity)}, {"message", sarif_message(printable(format("{}: {}", label, body)))}});
    }
    for (auto& [body, location] : gap_lines(report)) {
        Json notification{{"level", "note"}, {"message", sarif_message(printable("not followed: " + body))}};
        if (location) {
            location->file = root.relative(location->file);
            notification["locations"].push_back(sarif_location(*location));
        }
        invocation["toolExecutionNotifications"].push_back(std::move(notification));
    }
    return invocation;
}

Json sarif_properties(const Report& report, const SourceRoot& root) {
    const auto paths = root.to_relative();
    return JsonWriter{&paths}.object_of([&](JsonWriter& io) {
        io.required("launches", report.totals.launches);
        io.required("other_kernels", report.totals.other_kernels);
        io.required("coverage", report.coverage);
    });
}

}  // namespace

std::string to_sarif(const Report& report, const Backdrop& backdrop) {
    Json driver{{"name", "launchcheck"}, {"version", LAUNCHCHECK_VERSION}};
    for (const auto& rule : backdrop.rules) driver["rules"].push_back(sarif_rule(rule));
    Json run{{"tool", {{"driver", driver}}},
             {"originalUriBaseIds", {{"SRCROOT", {{"uri", as_uri(backdrop.root.folder())}}}}},
             {"invocations", Json::array({sarif_invocation(report, backdrop.root)})},
             {"properties", sarif_properties(report, backdrop.root)},
             {"results", Json::array()}};
    for (const auto& finding : report.findings)
        run["results"].push_back(sarif_result(backdrop.root.relative(finding), backdrop));
    Json log{{"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
             {"version", "2.1.0"}};
    log["runs"].push_back(std::move(run));
    return dump(log, layout_for(report.findings.size()));
}

}  // namespace launchcheck
