#include <string>
#include <vector>

#include "json/fields.h"

namespace launchcheck {
namespace {

struct HeldTarget {
    Target target;
    HeldCode code;
};

void fields(JsonWriter& io, const HeldTarget& held) {
    io.required("architecture", held.target.architecture());
    io.required("modules", held.code.modules);
    if (held.code.ptx_version) io.required("ptx_version", held.code.ptx_version->name());
}

struct KernelInFile {
    const ListedKernel* listed;
    const InspectedFile* file;
};

void fields(JsonWriter& io, const KernelInFile& each) {
    const auto& [kernel, target, largest_block] = *each.listed;
    io.required("symbol", kernel.symbol);
    io.required("architecture", target.architecture());
    io.required("file", each.file->path);
    io.optional("registers", kernel.registers);
    io.optional("static_shared", kernel.static_shared);
    io.optional("local", kernel.local);
    io.optional("launch_bounds", kernel.launch_bounds);
    io.optional("required_block", kernel.required_block);
    io.optional("required_cluster", kernel.required_cluster);
    io.optional("largest_block", largest_block);
}

}  // namespace

// What `launchcheck explain` answers.

static void fields(JsonWriter& io, const Cause& cause) {
    io.required("text", cause.text);
    io.optional("rule", cause.rule);
}

static void fields(JsonWriter& io, const Sightings& seen) {
    io.required("count", seen.count);
    io.required("line", seen.first_line);
    io.required("excerpt", seen.excerpt);
}

static void fields(JsonWriter& io, const ExplainedError& error) {
    io.required("name", error.name);
    io.required("code", error.code);
    io.optional("runtime_name", error.runtime_name);
    io.optional("old_code", error.old_code);
    io.optional("text", error.cuda_text);
    io.required("meaning", error.meaning);
    io.required("context_lost", error.context_lost);
    io.optional("causes", error.causes);
    io.optional("next_command", error.next_command);
    io.optional("by_old_number", error.by_old_number);
    io.optional("ambiguous", error.ambiguous);
    io.inlined("count", error.sightings);
}

static void fields(JsonWriter& io, const ExplainedMessage& message) {
    io.required("source", message.source);
    io.required("name", message.name);
    io.required("meaning", message.meaning);
    io.optional("notes", message.notes);
    io.optional("next_command", message.next_command);
    io.inlined("count", message.sightings);
}

static void fields(JsonWriter& io, const RuleSummary& rule) {
    io.required("id", rule.id);
    io.required("severity", rule.severity);
    io.required("summary", rule.summary);
    io.optional("details", joined(rule.details, " "));
    io.optional("example", joined(rule.example, "\n"));
}

std::string to_json(const Explained& explained) {
    const auto json = JsonWriter{}.object_of([&](JsonWriter& io) {
        io.required("schema_version", schema_version);
        io.required("errors", explained.errors);
        io.required("messages", explained.messages);
        io.required("rules", explained.rules);
        io.required("findings", explained.findings);
    });
    return dump(json, Layout::indented);
}

// What `launchcheck inspect` answers.

static void fields(JsonWriter& io, const DeviceVerdict& verdict) {
    io.required("device", verdict.device);
    io.required("runs", verdict.runs);
    io.required("modules", verdict.modules);
    io.required("modules_left_out", verdict.modules_left_out);
}

static void fields(JsonWriter& io, const InspectedFile& file) {
    std::vector<HeldTarget> architectures;
    architectures.reserve(file.holdings.size());
    for (const auto& [target, code] : file.holdings) architectures.push_back({target, code});
    io.required("path", file.path);
    io.required("architectures", architectures);
    io.optional("devices", file.verdicts);
}

std::string to_json(const Inspection& inspection, const PathMap& paths) {
    std::vector<KernelInFile> kernels;
    for (const auto& file : inspection.files) {
        if (!file.kernels) continue;
        for (const auto& kernel : *file.kernels) kernels.push_back({&kernel, &file});
    }
    const auto json = JsonWriter{&paths}.object_of([&](JsonWriter& io) {
        io.required("schema_version", schema_version);
        io.required("files", inspection.files);
        io.required("findings", inspection.findings);
        io.required("blind_spots", inspection.blind_spots);
        io.optional("unmet", inspection.unmet);
        io.required("kernels", kernels);
    });
    return dump(json, layout_for(kernels.size()));
}

}  // namespace launchcheck
