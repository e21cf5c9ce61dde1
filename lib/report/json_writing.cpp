#include "report/json_writing.h"

#include <utility>

#include "report/names.h"

namespace launchcheck {
namespace {

// An ordered object copies all of its members whenever it grows.
Json object_for(std::size_t members) {
    auto json = Json::object();
    json.get_ref<Json::object_t&>().reserve(members);
    return json;
}

Json launch_json(const Launch& launch) {
    auto json = object_for(6);
    json["grid"] = json_of(launch.grid);
    json["block"] = json_of(launch.block);
    json["shared"] = launch.shared;
    if (launch.cluster) json["cluster"] = json_of(*launch.cluster);
    if (launch.cooperative) json["cooperative"] = true;
    if (launch.graph_node) json["graph_node"] = true;
    return json;
}

Json frame_json(const Frame& frame) {
    auto json = object_for(3);
    put(json, "file", frame.file);
    put(json, "line", frame.line);
    put(json, "function", frame.function);
    put(json, "module", frame.module);
    put(json, "offset", frame.offset);
    return json;
}

Json fix_json(const Fix& fix) {
    auto json = object_for(4);
    json["text"] = fix.text;
    if (fix.launch) json["launch"] = launch_json(*fix.launch);
    put(json, "max_dynamic_shared", fix.max_dynamic_shared);
    if (fix.non_portable_cluster) json["non_portable_cluster"] = true;
    return json;
}

void put_site(Json& object, const Site& site) {
    if (!site.stack.empty()) object["location"] = frame_json(site.stack.front());
    if (site.python) object["python"] = frame_json(*site.python);
}

void put_measure(Json& object, const Measure& measure) {
    object["value"] = measure.value;
    object["limit"] = measure.limit;
    object["unit"] = name_of(measure.unit);
}

Json suspect_json(const Suspect& suspect) {
    Json json{{"kernel", suspect.kernel}, {"launch", launch_json(suspect.launch)}, {"launches", suspect.launches}};
    put(json, "stream", suspect.stream);
    put(json, "arguments", suspect.arguments);
    for (const auto& evidence : suspect.evidence) json["evidence"].push_back(evidence);
    put_site(json, suspect.site);
    json["exact_location"] = suspect.site_is_exact;
    return json;
}

Json witness_json(const DevicePlace& place) {
    auto json = Json::object();
    if (place.location) json["location"] = frame_json(*place.location);
    if (place.block) json["block"] = json_of(*place.block);
    if (place.thread) json["thread"] = json_of(*place.thread);
    put(json, "exception", place.exception);
    return json;
}

}  // namespace

std::string dump(const Json& json, int indent) {
    return json.dump(indent, ' ', false, Json::error_handler_t::replace) + '\n';
}

void put(Json& object, const Origin& origin) {
    put(object, "host", origin.host);
    put(object, "pid", origin.pid);
    put(object, "rank", origin.rank);
}

void put(Json& object, const Ending& ending) {
    if (ending.by_signal) object["signal"] = signal_name(ending.number);
    if (!ending.by_signal) object["exit_status"] = ending.number;
}

Json json_of(Dim3 size) { return Json::array_t{size.x, size.y, size.z}; }

Json json_of(const Finding& finding) {
    auto json = object_for(24);
    json["rule"] = finding.rule;
    json["severity"] = name_of(finding.severity);
    json["count"] = finding.count;
    json["message"] = finding.message;
    if (finding.measure) put_measure(json, *finding.measure);
    put(json, "cuda_error", finding.cuda_error);
    put(json, "kernel", finding.kernel);
    if (finding.launch) json["launch"] = launch_json(*finding.launch);
    put(json, "device", finding.device);
    if (finding.on_other_device) json["also_on"] = true;
    put(json, "library", finding.library);
    put(json, finding.origin);
    if (!finding.ranks.empty()) json["ranks"] = finding.ranks;
    put(json, "suppressed_for", finding.suppressed_for);
    put_site(json, finding.site);
    for (const auto& note : finding.notes) json["notes"].push_back(note);
    for (const auto& call : finding.related) {
        auto& added = json["related"].emplace_back(Json{{"text", call.text}});
        if (call.location) added["location"] = frame_json(*call.location);
    }
    for (const auto& suspect : finding.suspects) json["suspects"].push_back(suspect_json(suspect));
    if (finding.witness) json["witness"] = witness_json(*finding.witness);
    if (finding.fix) json["fix"] = fix_json(*finding.fix);
    for (const auto& frame : finding.site.stack) json["stack"].push_back(frame_json(frame));
    return json;
}

Json json_of(const Occupancy& occupancy) {
    return {{"blocks_per_sm", occupancy.blocks_per_sm},
            {"warps_per_sm", occupancy.warps_per_sm},
            {"max_warps_per_sm", occupancy.max_warps_per_sm},
            {"limited_by", limiting_resources(occupancy)}};
}

Json json_of(const KernelStats& stats) {
    Json json{{"kernel", stats.kernel}, {"architecture", stats.architecture}, {"launches", stats.launches}};
    put(json, "registers", stats.registers);
    json["shapes"] = Json::array();
    for (const auto& shape : stats.shapes) json["shapes"].push_back(launch_json(shape));
    json["more_shapes"] = stats.has_more_shapes;
    json["occupancy"] = json_of(stats.occupancy);
    json["peaks"] = Json::object();
    for (const auto& [limit, peak] : stats.peaks) put_measure(json["peaks"][limit], peak);
    return json;
}

LongDocument::LongDocument(const Json& head) : text_{dump(head, 2)} { text_.resize(text_.rfind("\n}")); }

void LongDocument::begin_list(std::string_view key) {
    end_list();
    text_ += text(",\n  \"{}\": [", key);
    has_items_ = false;
}

std::string LongDocument::item_text(const Json& item, int indent) {
    auto lines = dump(item, indent);
    lines.pop_back();
    return ",\n    " + replaced(lines, "\n", "\n    ");
}

void LongDocument::add(std::string_view items) {
    if (!items.empty()) text_ += std::exchange(*has_items_, true) ? items : items.substr(1);
}

void LongDocument::end_list() {
    if (has_items_) text_ += *has_items_ ? "\n  ]" : "]";
}

std::string LongDocument::str() && {
    end_list();
    return std::move(text_ += "\n}\n");
}

}  // namespace launchcheck
