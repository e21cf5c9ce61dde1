#include "report/record_line.h"

#include "report/json_reading.h"
#include "report/json_writing.h"

namespace launchcheck {
namespace {

Json line_json(const RecordHeader& header) {
    Json json{{"record_version", record_version}, {"started", header.started}, {"run", header.run}};
    put(json, header.origin);
    put(json, header.job_is_named ? "named_job" : "job", header.job);
    if (header.is_runs_own) json["runs_own"] = true;
    return json;
}

Json line_json(const RecordedFinding& line) { return {{"slot", line.slot}, {"finding", json_of(line.finding)}}; }
Json line_json(const RecordedStats& line) { return {{"slot", line.slot}, {"stats", json_of(line.stats)}}; }
Json line_json(const RecordedBlindSpot& line) { return {{"blind_spot", line.text}}; }

Json line_json(const RecordedEnd& line) {
    Json json{{"ended", line.ended}};
    if (line.ending) put(json, *line.ending);
    return json;
}

RecordLine read_record_line(const ParsedJson& json) {
    if (json.contains("finding")) return RecordedFinding{read_count(json.at("slot")), read_finding(json.at("finding"))};
    if (json.contains("stats")) return RecordedStats{read_count(json.at("slot")), read_stats(json.at("stats"))};
    if (json.contains("blind_spot")) return RecordedBlindSpot{json.at("blind_spot")};
    if (json.contains("ended")) return RecordedEnd{read_ending(json), read_count(json.at("ended"))};
    const bool is_named = json.contains("named_job");
    return RecordHeader{read_origin(json),
                        json.value(is_named ? "named_job" : "job", ""),
                        is_named,
                        json.at("run"),
                        json.value("runs_own", false),
                        read_count(json.at("started"))};
}

}  // namespace

std::string to_json_line(const RecordLine& line) {
    return dump(std::visit([](const auto& each) { return line_json(each); }, line), -1);
}

std::optional<RecordLine> from_json_line(std::string_view line) {
    std::uint64_t version = 0;
    try {
        const auto json = parse_json(line);
        version = field(json, "record_version", read_count).value_or(0);
        if (version <= record_version) return read_record_line(json);
    } catch (const ParsedJson::exception&) {
        return std::nullopt;
    } catch (const InputError&) {
        return std::nullopt;
    }
    throw InputError{text("its record_version is {}, and this launchcheck reads up to {}", version, record_version)};
}

}  // namespace launchcheck
