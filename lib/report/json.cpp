#include "report/json.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "model/input_error.h"
#include "model/text.h"
#include "report/names.h"
#include "report/tally.h"

namespace launchcheck {
namespace {

using Json = nlohmann::ordered_json;

constexpr int schema_version = 1;

// A record keeps whole paths, since the process that reads it may stand in another directory.
enum class Paths : std::uint8_t { whole, for_display };

std::string dump(const Json& json, int indent) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

// A field that does not apply is absent.
void put(Json& object, const char* key, std::string_view value) {
    if (!value.empty()) object[key] = value;
}

template <class Number>
void put(Json& object, const char* key, const std::optional<Number>& value) {
    if (value) object[key] = *value;
}

Json write(Dim3 size) { return {size.x, size.y, size.z}; }

Json write(const Launch& launch) {
    Json json{{"grid", write(launch.grid)}, {"block", write(launch.block)}, {"shared", launch.shared}};
    if (launch.cluster) json["cluster"] = write(*launch.cluster);
    if (launch.cooperative) json["cooperative"] = true;
    if (launch.graph_node) json["graph_node"] = true;
    return json;
}

Json write(const Frame& frame, Paths paths) {
    auto json = Json::object();
    put(json, "file", paths == Paths::whole ? frame.file : display_path(frame.file));
    put(json, "line", frame.line);
    put(json, "function", frame.function);
    put(json, "module", paths == Paths::whole ? frame.module : display_path(frame.module));
    put(json, "offset", frame.offset);
    return json;
}

Json write(const Fix& fix) {
    Json json{{"text", fix.text}};
    if (fix.launch) json["launch"] = write(*fix.launch);
    put(json, "max_dynamic_shared", fix.max_dynamic_shared);
    if (fix.non_portable_cluster) json["non_portable_cluster"] = true;
    return json;
}

void put(Json& object, const Site& site, Paths paths) {
    if (!site.stack.empty()) object["location"] = write(site.stack.front(), paths);
    if (site.python) object["python"] = write(*site.python, paths);
}

Json write(const Suspect& suspect, Paths paths) {
    Json json{{"kernel", suspect.kernel}, {"launch", write(suspect.launch)}, {"launches", suspect.launches}};
    put(json, "stream", suspect.stream);
    put(json, "arguments", suspect.arguments);
    for (const auto& evidence : suspect.evidence) json["evidence"].push_back(evidence);
    put(json, suspect.site, paths);
    json["exact_location"] = suspect.site_is_exact;
    return json;
}

Json write(const DevicePlace& place, Paths paths) {
    auto json = Json::object();
    if (place.location) json["location"] = write(*place.location, paths);
    if (place.block) json["block"] = write(*place.block);
    if (place.thread) json["thread"] = write(*place.thread);
    put(json, "exception", place.exception);
    return json;
}

Json write(const Finding& finding, Paths paths) {
    Json json{{"rule", finding.rule},
              {"severity", name_of(finding.severity)},
              {"count", finding.count},
              {"message", finding.message}};
    if (finding.measure) {
        json["value"] = finding.measure->value;
        json["limit"] = finding.measure->limit;
        json["unit"] = name_of(finding.measure->unit);
    }
    put(json, "cuda_error", finding.cuda_error);
    put(json, "kernel", finding.kernel);
    if (finding.launch) json["launch"] = write(*finding.launch);
    put(json, "device", finding.device);
    put(json, "library", finding.library);
    put(json, finding.site, paths);
    for (const auto& note : finding.notes) json["notes"].push_back(note);
    for (const auto& call : finding.related) {
        auto& added = json["related"].emplace_back(Json{{"text", call.text}});
        if (call.location) added["location"] = write(*call.location, paths);
    }
    for (const auto& suspect : finding.suspects) json["suspects"].push_back(write(suspect, paths));
    if (finding.witness) json["witness"] = write(*finding.witness, paths);
    if (finding.fix) json["fix"] = write(*finding.fix);
    for (const auto& frame : finding.site.stack) json["stack"].push_back(write(frame, paths));
    return json;
}

Json write(const Usage& usage) {
    const auto& occupancy = usage.occupancy;
    Json json{{"blocks_per_sm", occupancy.blocks_per_sm},
              {"warps_per_sm", occupancy.warps_per_sm},
              {"max_warps_per_sm", occupancy.max_warps_per_sm},
              {"limited_by", Json::array()}};
    for (const auto resource : resources) {
        if (occupancy.limited_by(resource)) json["limited_by"].push_back(to_text(resource));
    }
    if (const auto& count = usage.device.multiprocessors) {
        json["blocks_per_device"] = std::uint64_t{*count} * occupancy.blocks_per_sm;
    }
    return json;
}

Json write_summary(const Report& report) {
    const auto& totals = report.totals;
    Json json{{"launches", totals.launches},
              {"graph_nodes", totals.graph_nodes},
              {"graph_replays", totals.graph_replays},
              {"refused", totals.refused},
              {"errors", count_of(report, Severity::error)},
              {"warnings", count_of(report, Severity::warning)},
              {"notes", count_of(report, Severity::note)},
              {"dropped", totals.dropped},
              {"mispredicted", totals.mispredicted},
              {"kernels_dry_run", totals.kernels_dry_run},
              {"kernels_without_ptx", totals.kernels_without_ptx},
              {"blind_spots", report.blind_spots}};
    if (report.ending && report.ending->by_signal) json["signal"] = signal_name(report.ending->number);
    if (report.ending && !report.ending->by_signal) json["exit_status"] = report.ending->number;
    return json;
}

Json write(const ExplainedError& error) {
    Json json{{"name", error.name}, {"code", error.code}};
    put(json, "runtime_name", error.runtime_name);
    put(json, "old_code", error.old_code);
    put(json, "text", error.cuda_text);
    json["meaning"] = error.meaning;
    json["context_lost"] = error.context_lost;
    for (const auto& cause : error.causes)
        put(json["causes"].emplace_back(Json{{"text", cause.text}}), "rule", cause.rule);
    put(json, "next_command", error.next_command);
    if (error.by_old_number) json["by_old_number"] = true;
    if (error.ambiguous) json["ambiguous"] = true;
    if (const auto& seen = error.sightings)
        json.update({{"count", seen->count}, {"line", seen->first_line}, {"excerpt", seen->excerpt}});
    return json;
}

Json write(const ProbeResult& probe) {
    Json json{{"name", probe.name}, {"label", probe.label}};
    put(json, "claimed", probe.claimed);
    if (probe.claim_from_architecture) json["claim_from_architecture"] = true;
    put(json, "found", probe.found);
    put(json, "past_limit", probe.past_limit);
    put(json, "note", probe.note);
    return json;
}

Json write(const DeviceSheet& sheet) {
    const auto capability = sheet.compute_capability;
    Json json{{"name", sheet.name.empty() ? architecture_name(capability) : sheet.name}};
    put(json, "index", sheet.index);
    json["compute_capability"] = to_text(capability);
    auto filled_in = Json::array();
    for (const auto& [limit, entry] : sheet.limits) {
        using enum LimitRow::Kind;
        const auto& row = row_of(limit);
        json[std::string{row.key}] = row.kind == size   ? write(entry.value)
                                     : row.kind == flag ? Json(entry.value.x != 0)
                                                        : Json(entry.value.x);
        if (entry.from_architecture) filled_in.push_back(row.key);
    }
    json["from_architecture"] = filled_in;
    if (const auto& driver = sheet.driver) {
        json["driver"] = {
            {"cuda_version", driver->cuda_version}, {"compute_mode", driver->compute_mode}, {"mig", driver->mig}};
        put(json["driver"], "newest_ptx", driver->newest_ptx);
    }
    for (const auto& probe : sheet.probes) json["probes"].push_back(write(probe));
    return json;
}

Json write(const InspectedFile& file) {
    Json json{{"path", file.path}, {"architectures", Json::array()}};
    for (const auto& [target, held] : file.holdings) {
        auto& added = json["architectures"].emplace_back(
            Json{{"architecture", target.architecture()}, {"modules", held.modules}});
        if (held.ptx_version) added["ptx_version"] = held.ptx_version->name();
    }
    for (const auto& verdict : file.verdicts) {
        json["devices"].push_back({{"device", verdict.device},
                                   {"runs", runs_names.at(static_cast<std::size_t>(verdict.runs))},
                                   {"modules", verdict.modules},
                                   {"modules_left_out", verdict.modules_left_out}});
    }
    return json;
}

Json write(const ListedKernel& listed, const std::string& path) {
    const auto& kernel = listed.kernel;
    Json json{{"symbol", kernel.symbol}, {"architecture", listed.target.architecture()}, {"file", path}};
    put(json, "registers", kernel.registers);
    put(json, "static_shared", kernel.static_shared);
    put(json, "local", kernel.local);
    put(json, "launch_bounds", kernel.launch_bounds);
    if (kernel.required_block) json["required_block"] = write(*kernel.required_block);
    if (kernel.required_cluster) json["required_cluster"] = write(*kernel.required_cluster);
    put(json, "largest_block", listed.largest_block);
    return json;
}

template <class Value>
Value as(const Json& json) {
    return json.get<Value>();
}

template <class Read>
auto field(const Json& object, const char* key, Read read) -> std::optional<decltype(read(object))> {
    if (!object.contains(key)) return std::nullopt;
    return read(object.at(key));
}

template <class Enum, std::size_t Count>
Enum read_name(const Json& json, const std::array<std::string_view, Count>& names) {
    const auto name = as<std::string>(json);
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end()) throw InputError{text("unknown word '{}'", name)};
    return static_cast<Enum>(found - names.begin());
}

Dim3 read_size(const Json& json) { return {json.at(0), json.at(1), json.at(2)}; }

Launch read_launch(const Json& json) {
    return {read_size(json.at("grid")),        read_size(json.at("block")),      json.at("shared"),
            field(json, "cluster", read_size), json.value("cooperative", false), json.value("graph_node", false)};
}

Frame read_frame(const Json& json) {
    return {json.value("file", ""), field(json, "line", as<std::uint32_t>), json.value("function", ""),
            json.value("module", ""), field(json, "offset", as<std::uint64_t>)};
}

Fix read_fix(const Json& json) {
    return {json.at("text"), field(json, "launch", read_launch), field(json, "max_dynamic_shared", as<std::uint32_t>),
            json.value("non_portable_cluster", false)};
}

Suspect read_suspect(const Json& json) {
    Suspect suspect{json.at("kernel"),
                    read_launch(json.at("launch")),
                    json.at("launches"),
                    json.value("stream", ""),
                    json.value("arguments", ""),
                    json.value("evidence", std::vector<std::string>{}),
                    {.python = field(json, "python", read_frame)},
                    json.at("exact_location")};
    if (const auto location = field(json, "location", read_frame)) suspect.site.stack = {*location};
    return suspect;
}

Finding read_finding(const Json& json) {
    Finding finding{.rule = json.at("rule"),
                    .severity = read_name<Severity>(json.at("severity"), severity_names),
                    .count = json.at("count"),
                    .message = json.at("message"),
                    .notes = json.value("notes", std::vector<std::string>{}),
                    .cuda_error = json.value("cuda_error", ""),
                    .kernel = json.value("kernel", ""),
                    .launch = field(json, "launch", read_launch),
                    .device = json.value("device", ""),
                    .site = {.python = field(json, "python", read_frame)},
                    .fix = field(json, "fix", read_fix),
                    .library = json.value("library", "")};
    for (const auto& suspect : json.value("suspects", Json::array())) finding.suspects.push_back(read_suspect(suspect));
    finding.witness = field(json, "witness", [](const Json& place) {
        return DevicePlace{field(place, "location", read_frame), field(place, "block", read_size),
                           field(place, "thread", read_size)};
    });
    if (json.contains("value")) {
        finding.measure = {json.at("value"), json.at("limit"), read_name<Unit>(json.at("unit"), unit_names)};
    }
    for (const auto& call : json.value("related", Json::array())) {
        finding.related.push_back({call.at("text"), field(call, "location", read_frame)});
    }
    for (const auto& frame : json.value("stack", Json::array())) finding.site.stack.push_back(read_frame(frame));
    return finding;
}

}  // namespace

std::string to_json(const Report& report) {
    Json json{{"schema_version", schema_version}, {"summary", write_summary(report)}, {"findings", Json::array()}};
    for (const auto& finding : report.findings) json["findings"].push_back(write(finding, Paths::for_display));
    if (report.usage) json["occupancy"] = write(*report.usage);
    return dump(json, 2);
}

std::string to_json(const Explained& explained) {
    Json json{{"schema_version", schema_version},
              {"errors", Json::array()},
              {"rules", Json::array()},
              {"findings", Json::array()}};
    for (const auto& error : explained.errors) json["errors"].push_back(write(error));
    for (const auto& rule : explained.rules) {
        json["rules"].push_back({{"id", rule.id}, {"severity", name_of(rule.severity)}, {"summary", rule.summary}});
    }
    for (const auto& finding : explained.findings) json["findings"].push_back(write(finding, Paths::for_display));
    return dump(json, 2);
}

std::string to_json(const std::vector<DeviceSheet>& sheets) {
    Json json{{"schema_version", schema_version}, {"devices", Json::array()}};
    for (const auto& sheet : sheets) json["devices"].push_back(write(sheet));
    return dump(json, 2);
}

std::string to_json(const Inspection& inspection) {
    Json json{{"schema_version", schema_version}, {"files", Json::array()}, {"findings", Json::array()}};
    for (const auto& file : inspection.files) json["files"].push_back(write(file));
    for (const auto& finding : inspection.findings) json["findings"].push_back(write(finding, Paths::for_display));
    // A library can have 100,000 kernels, so each is a line that is written by itself, and no tree holds them all.
    auto result = dump(json, 2);
    result.replace(result.rfind("\n}"), std::string::npos, ",\n  \"kernels\": [");
    const char* separator = "\n    ";
    for (const auto& file : inspection.files) {
        if (!file.kernels) continue;
        for (const auto& kernel : *file.kernels) {
            result.append(std::exchange(separator, ",\n    ")).append(dump(write(kernel, file.path), -1)).pop_back();
        }
    }
    return std::move(result) + "\n  ]\n}\n";
}

std::string to_json_line(const RecordEntry& entry) {
    const auto* finding = std::get_if<Finding>(&entry);
    return dump(finding ? write(*finding, Paths::whole) : Json{{"blind_spot", std::get<std::string>(entry)}}, -1);
}

RecordEntry from_json_line(std::string_view line) {
    try {
        const auto json = Json::parse(line);
        if (auto blind_spot = field(json, "blind_spot", as<std::string>)) return *blind_spot;
        return read_finding(json);
    } catch (const Json::exception& error) {
        throw InputError{error.what()};
    }
}

}  // namespace launchcheck
