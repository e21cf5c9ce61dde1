#include <string>

#include "report/json.h"
#include "report/json_writing.h"
#include "report/names.h"

namespace launchcheck {
namespace {

Json json_of(const ExplainedError& error) {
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

}  // namespace

std::string to_json(const Explained& explained) {
    Json json{{"schema_version", schema_version},
              {"errors", Json::array()},
              {"rules", Json::array()},
              {"findings", Json::array()}};
    for (const auto& error : explained.errors) json["errors"].push_back(json_of(error));
    for (const auto& rule : explained.rules) {
        Json entry{{"id", rule.id}, {"severity", name_of(rule.severity)}, {"summary", rule.summary}};
        put(entry, "details", rule.details);
        json["rules"].push_back(entry);
    }
    for (const auto& finding : explained.findings) json["findings"].push_back(launchcheck::json_of(finding));
    return dump(json, 2);
}

}  // namespace launchcheck
