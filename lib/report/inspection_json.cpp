#include <string>

#include "report/json.h"
#include "report/json_writing.h"
#include "report/names.h"

namespace launchcheck {
namespace {

Json json_of(const InspectedFile& file) {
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

Json json_of(const ListedKernel& listed, const std::string& path) {
    const auto& kernel = listed.kernel;
    Json json{{"symbol", kernel.symbol}, {"architecture", listed.target.architecture()}, {"file", path}};
    put(json, "registers", kernel.registers);
    put(json, "static_shared", kernel.static_shared);
    put(json, "local", kernel.local);
    put(json, "launch_bounds", kernel.launch_bounds);
    if (kernel.required_block) json["required_block"] = launchcheck::json_of(*kernel.required_block);
    if (kernel.required_cluster) json["required_cluster"] = launchcheck::json_of(*kernel.required_cluster);
    put(json, "largest_block", listed.largest_block);
    return json;
}

}  // namespace

std::string to_json(const Inspection& inspection, const SourceRoot& root) {
    Json json{{"schema_version", schema_version}, {"files", Json::array()}, {"findings", Json::array()}};
    for (const auto& file : inspection.files) json["files"].push_back(json_of(file));
    for (const auto& finding : inspection.findings)
        json["findings"].push_back(launchcheck::json_of(root.relative(finding)));
    LongDocument document{json};
    document.begin_list("kernels");
    for (const auto& file : inspection.files) {
        if (!file.kernels) continue;
        for (const auto& kernel : *file.kernels) document.add(LongDocument::item_text(json_of(kernel, file.path), -1));
    }
    return std::move(document).str();
}

}  // namespace launchcheck
