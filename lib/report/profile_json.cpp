#include <string>
#include <vector>

#include "report/json.h"
#include "report/json_writing.h"

namespace launchcheck {
namespace {

Json json_of(const ProbeResult& probe) {
    Json json{{"name", probe.name}, {"label", probe.label}};
    put(json, "claimed", probe.claimed);
    if (probe.claim_from_architecture) json["claim_from_architecture"] = true;
    put(json, "found", probe.found);
    put(json, "past_limit", probe.past_limit);
    put(json, "note", probe.note);
    return json;
}

Json json_of(const DeviceSheet& sheet) {
    const auto capability = sheet.compute_capability;
    Json json{{"name", sheet.name.empty() ? architecture_name(capability) : sheet.name}};
    put(json, "index", sheet.index);
    json["compute_capability"] = to_text(capability);
    auto filled_in = Json::array();
    for (const auto& [limit, entry] : sheet.limits) {
        using enum LimitRow::Kind;
        const auto& row = row_of(limit);
        json[std::string{row.key}] = row.kind == size   ? launchcheck::json_of(entry.value)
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
    for (const auto& probe : sheet.probes) json["probes"].push_back(json_of(probe));
    return json;
}

}  // namespace

std::string to_json(const std::vector<DeviceSheet>& sheets) {
    Json json{{"schema_version", schema_version}, {"devices", Json::array()}};
    for (const auto& sheet : sheets) json["devices"].push_back(json_of(sheet));
    return dump(json, 2);
}

}  // namespace launchcheck
